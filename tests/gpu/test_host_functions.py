"""Callbacks on the real driver's own threads."""

import threading
import weakref

import numpy as np
import pytest
from cuda.bindings import driver, runtime
from served import NONE_IN_13
from support import HostFunction, is_kept, is_released, ok, python


class Counter:
    def __init__(self, seen):
        self.seen = seen

    def __call__(self, data):
        self.seen.append(data)


def test_data_lives_until_its_function_has_run(stream):
    data, dropped, alive = np.zeros(64, np.uint8), threading.Event(), []
    watched = weakref.ref(data)
    ok(driver.cuLaunchHostFunc(stream, lambda _: dropped.wait(5), None))
    ok(driver.cuLaunchHostFunc(stream, HostFunction(lambda _: alive.append(watched() is not None)), data))
    del data
    dropped.set()
    ok(driver.cuStreamSynchronize(stream))
    assert alive == [True]
    assert is_released(watched)


def test_a_stream_callback_gets_the_stream_and_its_status(stream):
    seen = []
    ok(driver.cuStreamAddCallback(stream, lambda *arguments: seen.append(arguments), "mine", 0))
    ok(driver.cuStreamSynchronize(stream))
    assert seen == [(stream, driver.CUresult.CUDA_SUCCESS, "mine")]


def captured(stream, function):
    ok(driver.cuStreamBeginCapture(stream, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL))
    ok(driver.cuLaunchHostFunc(stream, function, 7))
    return ok(driver.cuStreamEndCapture(stream))


def built(stream, function):
    graph = ok(driver.cuGraphCreate(0))
    ok(driver.cuGraphAddHostNode(graph, [], 0, driver.CUDA_HOST_NODE_PARAMS(fn=function, userData=7)))
    return graph


@pytest.mark.parametrize("make", [captured, built])
def test_a_graph_replays_its_function_and_releases_it_when_destroyed(stream, make):
    seen = []
    function = Counter(seen)
    watched, graph = weakref.ref(function), make(stream, function)
    assert ok(driver.cuGraphGetNodes(graph))[1] == 1
    executable = ok(driver.cuGraphInstantiate(graph, 0))
    ok(driver.cuGraphDestroy(graph))
    del function
    for _ in range(3):
        ok(driver.cuGraphLaunch(executable, stream))
    ok(driver.cuStreamSynchronize(stream))
    assert seen == [7, 7, 7]
    ok(driver.cuGraphExecDestroy(executable))
    assert is_released(watched)


def built_by_runtime(stream, function):
    graph = ok(runtime.cudaGraphCreate(0))
    params = runtime.cudaGraphNodeParams(type=runtime.cudaGraphNodeType.cudaGraphNodeTypeHost)
    params.host.fn, params.host.userData = function, 7
    ok(runtime.cudaGraphAddNode(graph, [], *NONE_IN_13, 0, params))
    return graph


@pytest.mark.parametrize("first", [print, HostFunction(print)], ids=["Python", "C"])
@pytest.mark.parametrize("make", [captured, built, built_by_runtime])
def test_what_is_set_in_a_node_lives_as_long_as_a_clone_and_no_longer(stream, make, first):
    seen, graph = [], make(stream, first)
    (node,), _ = ok(driver.cuGraphGetNodes(graph, 1))
    assert ok(runtime.cudaGraphHostNodeGetParams(node)).userData == 7
    function, data = HostFunction(seen.append), np.zeros(8)
    watched, address = [weakref.ref(function), weakref.ref(data)], data.ctypes.data
    ok(runtime.cudaGraphHostNodeSetParams(node, runtime.cudaHostNodeParams(fn=function, userData=data)))
    assert ok(driver.cuGraphHostNodeGetParams(node)).userData == address
    clone = ok(driver.cuGraphClone(graph))
    del function, data
    ok(driver.cuGraphDestroy(graph))
    assert all(map(is_kept, watched))
    executable = ok(driver.cuGraphInstantiate(clone, 0))
    ok(driver.cuGraphDestroy(clone))
    ok(driver.cuGraphLaunch(executable, stream))
    ok(driver.cuStreamSynchronize(stream))
    ok(driver.cuGraphExecDestroy(executable))
    assert seen == [address]
    assert all(map(is_released, watched))


def test_an_update_outlives_an_executable_graph_that_is_destroyed_while_it_runs(stream):
    seen, destroyed = [], threading.Event()
    function, graph = Counter(seen), built(stream, lambda _: None)
    watched, executable = weakref.ref(function), ok(driver.cuGraphInstantiate(graph, 0))
    (node,), _ = ok(driver.cuGraphGetNodes(graph, 1))
    ok(driver.cuGraphExecHostNodeSetParams(executable, node, driver.CUDA_HOST_NODE_PARAMS(fn=function, userData=8)))
    del function
    ok(driver.cuLaunchHostFunc(stream, lambda _: destroyed.wait(2), None))
    ok(driver.cuGraphLaunch(executable, stream))
    ok(driver.cuGraphExecDestroy(executable))
    destroyed.set()
    ok(driver.cuStreamSynchronize(stream))
    assert seen == [8]
    assert is_released(watched)
    ok(driver.cuGraphDestroy(graph))


def test_a_user_object_runs_its_destructor_once():
    seen = []
    function = Counter(seen)
    watched, handle = weakref.ref(function), ok(driver.cuUserObjectCreate("data", function, 1, 1))
    del function
    ok(driver.cuUserObjectRelease(handle, 1))
    assert is_released(watched)
    assert seen == ["data"]


def test_callbacks_that_are_pending_at_exit_do_no_harm():
    done = python("""
        import time
        from cuda.bindings import driver
        driver.cuInit(0)
        driver.cuCtxSetCurrent(driver.cuDevicePrimaryCtxRetain(0)[1])
        for _ in range(300):
            assert driver.cuLaunchHostFunc(0, time.sleep, 0.01) == (0,)
    """)
    assert done.stderr == ""

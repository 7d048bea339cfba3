"""What a host node calls lives while the real driver may use it, and no longer, whoever launches the graph."""

import ctypes
import gc
import mmap
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cuda.bindings import driver, runtime
from cuda.bindings._v2 import driver as driver_v2
from support import is_kept, is_released, ok

NOTHING = ctypes.cast(ctypes.CDLL(None).getpid, ctypes.c_void_p).value
Params = driver.CUDA_HOST_NODE_PARAMS


def launch_from_c(executable, stream):
    launch = ctypes.CDLL("libcuda.so.1").cuGraphLaunch
    assert launch(ctypes.c_void_p(int(executable)), ctypes.c_void_p(int(stream))) == 0


def added(stream):
    graph = ok(driver.cuGraphCreate(0))
    return graph, ok(driver.cuGraphAddHostNode(graph, [], 0, Params(fn=NOTHING)))


def captured(stream):
    ok(driver.cuStreamBeginCapture(stream, 0))
    ok(driver.cuLaunchHostFunc(stream, NOTHING, 0))
    graph = ok(driver.cuStreamEndCapture(stream))
    return graph, ok(runtime.cudaGraphGetRootNodes(graph, 1))[0][0]


def cloned(stream):
    graph, node = added(stream)
    ok(driver.cuGraphHostNodeSetParams(node, Params(fn=print)))
    clone = ok(driver.cuGraphClone(graph))
    twin = ok(driver.cuGraphNodeFindInClone(node, clone))
    ok(driver.cuGraphDestroy(graph))
    return clone, twin


def made_in_c(stream):
    library, graph, node = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
    assert library.cuGraphCreate(ctypes.byref(graph), 0) == 0
    assert library.cuGraphAddHostNode(ctypes.byref(node), graph, None, 0, bytes(Params(fn=NOTHING))) == 0
    return graph.value, node.value


def nested(stream):
    (inner, _), graph = added(stream), ok(driver.cuGraphCreate(0))
    child = ok(driver.cuGraphChildGraphNodeGetGraph(ok(driver.cuGraphAddChildGraphNode(graph, [], 0, inner))))
    ok(driver.cuGraphDestroy(inner))
    return graph, ok(driver.cuGraphGetNodes(child, 1))[0][0]


def most_alive(watched, most):
    deadline = time.monotonic() + 5
    while (alive := sum(item() is not None for item in watched)) > most and time.monotonic() < deadline:
        time.sleep(0.01)
    return alive


@pytest.mark.parametrize("waits", [True, False], ids=["waiting", "running ahead"])
@pytest.mark.parametrize("through", ["node", "executable", "instance"])
@pytest.mark.parametrize("make", [added, captured, cloned, made_in_c, nested])
def test_each_step_gets_its_own_data_and_the_old_goes(stream, make, through, waits):
    (graph, node), seen, watched = make(stream), [], []
    executable = ok(driver.cuGraphInstantiate(graph, 0))
    function = ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_int64))(lambda data: seen.append(data[0]))
    for step in range(200):
        data = np.full(1000, step)
        watched.append(weakref.ref(data))
        params = Params(fn=function, userData=data)
        if through == "executable":
            ok(driver.cuGraphExecHostNodeSetParams(executable, node, params))
        else:
            ok(driver.cuGraphHostNodeSetParams(node, params))
        if through == "node":
            ok(driver.cuGraphExecUpdate(executable, graph))
        elif through == "instance":
            ok(driver.cuStreamSynchronize(stream))
            ok(driver.cuGraphExecDestroy(executable))
            executable = ok(driver.cuGraphInstantiate(graph, 0))
        del data, params
        launch_from_c(executable, stream)
        if waits:
            ok(driver.cuStreamSynchronize(stream))
    ok(driver.cuStreamSynchronize(stream))
    assert seen == list(range(200))
    assert most_alive(watched, 4) <= 4
    ok(driver.cuGraphExecDestroy(executable))
    ok(driver.cuGraphDestroy(graph))
    assert most_alive(watched, 0) == 0


@pytest.mark.parametrize("through", ["node", "executable"])
def test_data_that_is_never_launched_does_not_pile_up(stream, through):
    (graph, node), watched = added(stream), []
    executable = ok(driver.cuGraphInstantiate(graph, 0))
    for _ in range(200):
        watched.append(weakref.ref(data := np.zeros(8)))
        if through == "node":
            ok(driver.cuGraphHostNodeSetParams(node, Params(fn=NOTHING, userData=data)))
        else:
            ok(driver.cuGraphExecHostNodeSetParams(executable, node, Params(fn=NOTHING, userData=data)))
    assert most_alive(watched, 4) <= 4
    ok(driver.cuGraphExecDestroy(executable))
    ok(driver.cuGraphDestroy(graph))


class Gate:
    """Holds a stream back without the driver's thread for callbacks."""

    def __init__(self, stream):
        self.address = ok(driver.cuMemHostAlloc(4, 2))
        ctypes.memset(self.address, 0, 4)
        ok(driver.cuStreamWaitValue32(stream, self.address, 1, 0))
        self.timer = threading.Timer(10, self.open)
        self.timer.start()

    def open(self):
        self.timer.cancel()
        ctypes.c_int.from_address(self.address).value = 1


@pytest.mark.parametrize("end", ["destroy", "destroy on a thread without a context", "address", "many updates"])
def test_an_update_lives_through_a_launch_from_c(stream, end):
    (graph, node), ran = added(stream), []
    executable = ok(driver.cuGraphInstantiate(graph, 0))

    def update(_):
        ran.append(True)

    watched = weakref.ref(update)
    ok(driver.cuGraphExecHostNodeSetParams(executable, node, Params(fn=update)))
    del update
    gate = Gate(stream)
    launch_from_c(executable, stream)
    for function in {"address": [NOTHING], "many updates": [id] * 10}.get(end, []):
        ok(driver.cuGraphExecHostNodeSetParams(executable, node, Params(fn=function)))
    if end == "destroy":
        ok(driver.cuGraphExecDestroy(executable))
    elif "thread" in end:
        ok(ThreadPoolExecutor(1).submit(driver.cuGraphExecDestroy, executable).result())
    assert (is_kept(watched), ran) == (True, [])
    gate.open()
    ok(driver.cuStreamSynchronize(stream))
    assert (is_released(watched), ran) == (True, [True])
    ok(driver.cuGraphDestroy(graph))


def test_letting_go_of_an_update_does_not_disturb_a_capture(stream):
    graph, node = added(stream)
    executable, watched = ok(driver.cuGraphInstantiate(graph, 0)), weakref.ref(data := np.zeros(8))
    ok(driver.cuGraphExecHostNodeSetParams(executable, node, Params(fn=NOTHING, userData=data)))
    del data
    ok(driver.cuStreamBeginCapture(stream, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL))
    ok(driver.cuGraphExecHostNodeSetParams(executable, node, Params(fn=NOTHING)))
    assert ok(driver.cuGraphGetNodes(ok(driver.cuStreamEndCapture(stream))))[1] == 0
    assert is_released(watched)


def test_a_destroyed_node_lets_go(stream):
    graph, watched = ok(driver.cuGraphCreate(0)), weakref.ref(data := np.zeros(8))
    node = ok(driver.cuGraphAddHostNode(graph, [], 0, Params(fn=NOTHING, userData=data)))
    del data
    assert is_kept(watched)
    ok(driver.cuGraphDestroyNode(node))
    assert is_released(watched)


@pytest.mark.parametrize(
    "wait", [driver.cuStreamSynchronize, lambda stream: (ctypes.CDLL("libcuda.so.1").cuCtxSynchronize(),)]
)
def test_a_worker_closes_its_data_after_any_wait(stream, wait):
    def work(context):
        ok(driver.cuCtxSetCurrent(context))
        for _ in range(50):
            with mmap.mmap(-1, 4096) as data:
                ok(driver.cuLaunchHostFunc(stream, NOTHING, data))
                ok(wait(stream))
        return data.closed

    assert ThreadPoolExecutor(1).submit(work, ok(driver.cuCtxGetCurrent())).result()


def test_an_owner_of_its_graph_goes_if_the_node_has_a_weak_reference(stream):
    class Stepper:
        def __init__(self):
            self.steps, self.graph = 0, ok(driver.cuGraphCreate(0))
            ok(driver.cuGraphAddHostNode(self.graph, [], 0, Params(fn=Stepper.count, userData=weakref.proxy(self))))
            weakref.finalize(self, driver.cuGraphDestroy, self.graph)

        def count(self):
            self.steps += 1

    owner = Stepper()
    ok(driver.cuGraphLaunch(executable := ok(driver.cuGraphInstantiate(owner.graph, 0)), stream))
    ok(driver.cuStreamSynchronize(stream))
    ok(driver.cuGraphExecDestroy(executable))
    steps, watched = owner.steps, weakref.ref(owner)
    del owner
    gc.collect()
    assert (steps, watched()) == (1, None)


def test_a_failed_update_says_why_in_both_dialects(stream):
    (graph, _), other = added(stream), ok(driver.cuGraphCreate(0))
    executable = ok(driver.cuGraphInstantiate(graph, 0))
    for update in (driver.cuGraphExecUpdate, runtime.cudaGraphExecUpdate):
        status, info = update(executable, other)
        assert (status, info.result) == (
            910,
            driver.CUgraphExecUpdateResult.CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED,
        )
    with pytest.raises(driver_v2.DriverError) as caught:
        driver_v2.graph_exec_update_v2(int(executable), int(other))
    assert caught.value.result_info.result == info.result

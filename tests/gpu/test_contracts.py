"""What culean assumes of the real driver: who keeps what, for how long, and what is written where."""

import ctypes
import weakref

import pytest
from cuda.bindings import driver, runtime
from served import NONE_IN_13
from support import compile_cubin, is_kept, is_released, ok, python

from tests.gpu.test_host_functions import Counter, built

PTX = b".version 7.8\n.target sm_75\n.address_size 64\n.visible .entry nothing(){ret;}\n"
NODE = driver.CUgraphNodeType
ONE_THREAD = {f"{name}Dim{axis}": 1 for name in ("grid", "block") for axis in "XYZ"}


def first_node(graph):
    return ok(driver.cuGraphGetNodes(graph, 1))[0][0]


def instantiated(graph):
    executable = ok(driver.cuGraphInstantiate(graph, 0))
    ok(driver.cuGraphDestroy(graph))
    return executable


def parent_of(child):
    parent = ok(driver.cuGraphCreate(0))
    ok(driver.cuGraphAddChildGraphNode(parent, [], 0, child))
    return parent


def by_update(graph):
    executable = instantiated(built(None, print))
    ok(driver.cuGraphExecUpdate(executable, graph))
    return executable


def by_child_update(graph):
    parent = parent_of(built(None, print))
    executable = ok(driver.cuGraphInstantiate(parent, 0))
    ok(driver.cuGraphExecChildGraphNodeSetParams(executable, first_node(parent), graph))
    ok(driver.cuGraphDestroy(parent))
    return executable


def by_parameters(graph):
    other = ok(driver.cuGraphCreate(0))
    ok(driver.cuGraphAddHostNode(other, [], 0, ok(driver.cuGraphHostNodeGetParams(first_node(graph)))))
    return instantiated(other)


def by_setting_a_node(graph):
    params, other = ok(runtime.cudaGraphHostNodeGetParams(first_node(graph))), built(None, print)
    ok(runtime.cudaGraphHostNodeSetParams(first_node(other), params))
    return instantiated(other)


def by_clone(graph):
    return instantiated(ok(driver.cuGraphClone(graph)))


def as_child(graph):
    return instantiated(parent_of(graph))


@pytest.mark.parametrize("pass_on", [by_update, by_child_update, by_parameters, by_setting_a_node, by_clone, as_child])
def test_a_callable_outlasts_the_graph_that_it_came_from(stream, pass_on):
    seen = []
    function = Counter(seen)
    watched, graph = weakref.ref(function), built(stream, function)
    del function
    executable = pass_on(graph)
    ok(driver.cuGraphDestroy(graph))
    assert is_kept(watched)
    ok(driver.cuGraphLaunch(executable, stream))
    ok(driver.cuStreamSynchronize(stream))
    assert seen == [7]
    ok(driver.cuGraphExecDestroy(executable))
    assert is_released(watched)


def test_each_launch_runs_its_own_update_and_lets_the_earlier_ones_go(stream):
    seen, watched, graph = [], [], built(stream, print)
    executable, node = ok(driver.cuGraphInstantiate(graph, 0)), first_node(graph)
    for number in range(200):
        function = Counter(seen)
        watched.append(weakref.ref(function))
        params = driver.CUDA_HOST_NODE_PARAMS(fn=function, userData=number)
        ok(driver.cuGraphExecHostNodeSetParams(executable, node, params))
        ok(driver.cuGraphLaunch(executable, stream))
    ok(driver.cuStreamSynchronize(stream))
    assert seen == list(range(200))
    assert all(map(is_released, watched[:-1]))
    ok(driver.cuGraphExecDestroy(executable))
    ok(driver.cuGraphDestroy(graph))


@pytest.mark.parametrize("load", [driver.cuLibraryLoadData, runtime.cudaLibraryLoadData])
def test_a_library_has_its_own_copy_of_the_image(architecture, stream, load):
    for image in map(bytearray, [PTX + b"\0", compile_cubin('extern "C" __global__ void nothing() {}', architecture)]):
        library = ok(load(image, [], [], 0, [], [], 0))
        image[:] = bytes(len(image))
        kernel = ok(driver.cuLibraryGetKernel(library, "nothing"))
        ok(driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, None, None))
        ok(driver.cuStreamSynchronize(stream))
        ok(driver.cuLibraryUnload(library))


@pytest.mark.parametrize(("text", "more"), [(PTX, 0), (PTX, 1), (b"\xef\xbb\xbf" + PTX, 0)])
def test_the_linker_takes_ptx_with_or_without_its_end(text, more):
    state = ok(driver.cuLinkCreate(0, [], []))
    ok(driver.cuLinkAddData(state, driver.CUjitInputType.CU_JIT_INPUT_PTX, text, len(text) + more, None, 0, [], []))
    assert b"nothing" in ctypes.string_at(*ok(driver.cuLinkComplete(state)))
    ok(driver.cuLinkDestroy(state))


@pytest.mark.parametrize("indices", [[0, 2], [0, 10**9], [1, 0]])
def test_the_driver_checks_the_indices_of_a_batch(stream, indices):
    memory = int(ok(driver.cuMemAlloc(128)))
    attributes = [driver.CUmemcpyAttributes(srcAccessOrder=1)] * 2
    status, *_ = driver.cuMemcpyBatchAsync([memory] * 2, [memory + 64] * 2, [8, 8], 2, attributes, indices, 2, stream)
    assert status == driver.CUresult.CUDA_ERROR_INVALID_VALUE
    ok(driver.cuMemFree(memory))


def test_a_device_updatable_node_gives_its_handle_back():
    graph, function = (
        ok(driver.cuGraphCreate(0)),
        ok(driver.cuModuleGetFunction(ok(driver.cuModuleLoadData(PTX)), "nothing")),
    )
    node = ok(driver.cuGraphAddKernelNode(graph, [], 0, driver.CUDA_KERNEL_NODE_PARAMS(func=function, **ONE_THREAD)))
    value = driver.CUkernelNodeAttrValue()
    value.deviceUpdatableKernelNode.deviceUpdatable = 1
    attribute = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE
    ok(driver.cuGraphKernelNodeSetAttribute(node, attribute, value))
    assert int(value.deviceUpdatableKernelNode.devNode) != 0
    ok(driver.cuGraphDestroy(graph))


def test_parameters_of_a_conditional_node_serve_again(context):
    graph, params = ok(driver.cuGraphCreate(0)), driver.CUgraphNodeParams(type=NODE.CU_GRAPH_NODE_TYPE_CONDITIONAL)
    bodies = set()
    for size in (1, 2):
        params.conditional.ctx, params.conditional.size = context, size
        params.conditional.handle = ok(driver.cuGraphConditionalHandleCreate(graph, context, 0, 0))
        ok(driver.cuGraphAddNode(graph, [], *NONE_IN_13, 0, params))
        bodies |= set(map(int, params.conditional.phGraph_out))
    assert len(bodies) == 3
    ok(driver.cuGraphDestroy(graph))


def test_a_tensor_of_rank_one_needs_no_strides(architecture):
    if int(architecture.removeprefix("sm_")) < 90:
        pytest.skip("tensor maps need compute capability 9.0")
    memory = ok(driver.cuMemAlloc(256))
    maps = [ok(driver.cuTensorMapEncodeTiled(7, 1, memory, [64], item, [16], [1], 0, 0, 0, 0)) for item in ([], [0])]
    assert bytes(maps[0]) == bytes(maps[1])
    ok(driver.cuMemFree(memory))


def test_a_quick_call_may_fail_while_another_thread_is_in_a_log_callback():
    if ok(driver.cuDriverGetVersion()) < 12090:
        pytest.skip("the log needs CUDA 12.9")
    python("""
        import faulthandler, threading, time
        from cuda.bindings import driver
        driver.cuInit(0)
        inside = threading.Event()
        driver.cuLogsRegisterCallback(lambda *_: inside.set() or time.sleep(0.1), None)
        faulthandler.dump_traceback_later(10, exit=True)
        threading.Thread(target=driver.cuMemAlloc, args=(0,)).start()
        assert inside.wait(5)
        assert driver.cuDeviceGet(9999)[0] == driver.CUresult.CUDA_ERROR_INVALID_DEVICE
    """)

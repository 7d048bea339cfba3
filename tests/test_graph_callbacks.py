"""Python callables in graph nodes that are read back or updated, with the test playing the driver."""

import struct
import weakref
from functools import partial

import fake
import pytest
from cuda.bindings import driver, runtime
from cuda.bindings._v2 import driver as driver_v2
from support import HostFunction, Recording, is_kept, is_released, ok, python, run_on_another_thread


class Graphs:
    """Remembers each host node's function and data, and what the driver would call to let go of them.

    Stream 9 is being captured into graph 9.
    """

    def __init__(self):
        self.nodes, self.releases = {}, []

    def __call__(self, call):
        if call.name == "cuGraphAddHostNode":
            self.nodes[call["hGraph"]] = call.read("nodeParams")
        elif call.name.startswith("cuGraphAddNode"):
            self.nodes[call["hGraph"]] = call.read("nodeParams")[16:32]
        elif call.name.endswith("HostNodeSetParams"):
            self.nodes[call["hNode"]] = call.read("nodeParams")
        elif call.name.endswith("HostNodeGetParams"):
            call.write(1, self.nodes[call[0]])
        elif call.name.endswith("GraphNodeGetParams"):
            call.write(1, struct.pack("i12x", 3) + self.nodes[call[0]])
        elif call.name == "cuUserObjectCreate":
            self.releases.append((call["destroy"], call["ptr"]))
        elif call.name == "cuLaunchHostFunc" and call["hStream"] == 9:
            self.nodes[9] = struct.pack("PP", call["fn"], call["userData"])
        elif call.name == "cuLaunchHostFunc":
            self.releases.append((call["fn"], call["userData"]))
        elif "Capture" in call.name:
            call.write(1, int(call[0] == 9))

    def add(self, graph, function):
        """The node has its graph's number."""
        ok(driver.cuGraphAddHostNode(graph, [], 0, driver.CUDA_HOST_NODE_PARAMS(fn=function, userData="data")))

    def run(self, node):
        run_on_another_thread(*struct.unpack("PP", self.nodes[node]))

    def release(self):
        run_on_another_thread(*self.releases.pop(0))


@pytest.fixture
def graphs(fake_driver):
    played = Graphs()
    with fake_driver.answering(played), fake.load("runtime").answering(played):
        yield played


def watched_function(seen):
    function = Recording(seen)
    return function, weakref.ref(function)


def from_members(params):
    data = params.userData if hasattr(params, "userData") else params.user_data
    return driver.CUDA_HOST_NODE_PARAMS(fn=params.fn, userData=data)


@pytest.mark.parametrize(
    "read",
    [
        lambda node: ok(driver.cuGraphHostNodeGetParams(node)),
        lambda node: from_members(ok(driver.cuGraphHostNodeGetParams(node))),
        lambda node: from_members(ok(driver.cuGraphNodeGetParams(node)).host),
        lambda node: from_members(ok(runtime.cudaGraphHostNodeGetParams(node))),
        lambda node: from_members(ok(runtime.cudaGraphNodeGetParams(node)).host),
        lambda node: from_members(driver_v2.graph_host_node_get_params(node)),
    ],
)
def test_parameters_that_are_read_back_outlast_their_graph(graphs, read):
    seen = []
    function, watched = watched_function(seen)
    graphs.add(1, function)
    params = read(1)
    assert (params.fn, params.userData) == (function, "data")
    ok(driver.cuGraphAddHostNode(2, [], 0, params))
    del function, params
    graphs.release()
    assert is_kept(watched)
    graphs.run(2)
    assert seen == [("data",)]
    graphs.release()
    assert is_released(watched)


def test_a_c_function_is_read_back_as_its_address(graphs):
    graphs.nodes[1] = struct.pack("PP", 1234, 56)
    params = ok(driver.cuGraphHostNodeGetParams(1))
    assert (int(params.fn), params.userData) == (1234, 56)


def update(function, node=1):
    ok(driver.cuGraphExecHostNodeSetParams(40, node, driver.CUDA_HOST_NODE_PARAMS(fn=function)))


@pytest.mark.parametrize("successor", [print, 1234])
def test_what_an_update_replaces_lives_until_the_next_launch_is_done(graphs, successor):
    (first, replaced), (second, untouched) = watched_function([]), watched_function([])
    update(first)
    update(second, node=2)
    del first, second
    ok(driver.cuGraphLaunch(40, 3))
    update(successor)
    ok(driver.cuGraphLaunch(40, 3))
    graphs.release()
    assert is_kept(replaced)
    graphs.release()
    assert is_released(replaced)
    assert untouched() is not None
    ok(driver.cuGraphExecDestroy(40))
    assert is_released(untouched)


def test_a_failed_launch_releases_nothing(fake_driver, graphs):
    function, watched = watched_function([])
    update(function)
    del function
    update(1234)
    with fake_driver.answering(lambda call: 1):
        assert driver.cuGraphLaunch(40, 3) == (1,)
    assert is_kept(watched)
    ok(driver.cuGraphExecDestroy(40))
    assert is_released(watched)


def in_a_node(function):
    params = driver.CUDA_HOST_NODE_PARAMS(fn=function, userData=1)
    ok(driver.cuGraphAddHostNode(9, [], 0, params))
    return params


def in_a_general_node(function):
    params = driver.CUgraphNodeParams(type=driver.CUgraphNodeType.CU_GRAPH_NODE_TYPE_HOST)
    params.host.fn, params.host.userData = function, 1
    before = bytes(params)
    ok(driver.cuGraphAddNode(9, [], None, 0, params))
    assert bytes(params) == before
    return params


def in_a_capture(function):
    ok(driver.cuLaunchHostFunc(9, function, 1))


def replace_on_an_old_driver(start, kind):
    """Python and C functions take turns in one node. The parameters that it began with outlive the graph."""
    library, graphs, seen = fake.load("driver"), Graphs(), []
    library.set_version(13000)
    watched = []
    with library.answering(graphs):
        _first = start(kind(seen.append))
        for data, convert in enumerate([HostFunction, partial, partial, HostFunction, HostFunction], start=2):
            graphs.run(9)
            function = convert(seen.append)
            watched.append(weakref.ref(function))
            params = driver.CUDA_HOST_NODE_PARAMS(fn=function, userData=data)
            ok(driver.cuGraphHostNodeSetParams(9, params))
            assert bytes(ok(driver.cuGraphHostNodeGetParams(9)))[:8] == bytes(params)[:8]
            assert ok(driver.cuGraphHostNodeGetParams(9)).userData == data
    del function, params
    assert all(map(is_kept, watched))
    graphs.run(9)
    graphs.release()
    assert seen == [1, 2, 3, 4, 5, 6]
    assert all(map(is_released, watched))


@pytest.mark.parametrize("kind", ["partial", "HostFunction"])
@pytest.mark.parametrize("start", ["in_a_node", "in_a_general_node", "in_a_capture"])
def test_on_a_driver_before_13_1_what_is_set_in_a_node_goes_with_its_graph(start, kind):
    python(f"from test_graph_callbacks import *; replace_on_an_old_driver({start}, {kind})")


@pytest.mark.parametrize("first", [1234, "print"])
def test_on_a_driver_before_13_1_what_is_set_again_and_again_is_kept_once(first):
    python(f"""
        import sys, fake
        from support import live_blocks
        from test_graph_callbacks import *
        library, graphs, seen = fake.load("driver"), Graphs(), []
        library.set_version(13000)
        with library.answering(graphs):
            ok(driver.cuGraphAddHostNode(1, [], 0, driver.CUDA_HOST_NODE_PARAMS(fn={first})))
        function, data = HostFunction(seen.append), bytearray(8)
        watched = weakref.ref(function)
        def blocks_after(count):
            with library.answering(graphs):
                for _ in range(count):
                    ok(driver.cuGraphHostNodeSetParams(1, driver.CUDA_HOST_NODE_PARAMS(fn=function, userData=data)))
            return live_blocks()
        before = blocks_after(10)
        assert blocks_after(1000) - before < 100
        del function
        assert is_kept(watched)
        graphs.run(1)
        assert len(seen) == 1
    """)


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize(
    "begin",
    [
        lambda graph, report: driver.cuStreamBeginRecaptureToGraph(3, 0, graph, report, None),
        lambda graph, report: runtime.cudaStreamBeginRecaptureToGraph(
            3, 0, graph, runtime.cudaGraphRecaptureCallbackData(callbackFunc=report)
        ),
    ],
)
def test_a_recapture_keeps_the_callables_that_its_callback_will_be_shown(fake_driver, graphs, begin, is_nested):
    """Node 1 is a host node in graph 1, and node 2 has that graph as its child."""

    def answer(call):
        if call.name == "cuGraphGetNodes":
            call.write("numNodes", 1)
            if call["nodes"]:
                call.write("nodes", call["hGraph"])
        elif call.name == "cuGraphNodeGetType":
            call.write("type", {1: 3, 2: 4}[call["hNode"]])
        elif call.name == "cuGraphChildGraphNodeGetGraph":
            call.write("phGraph", 1)
        return graphs(call)

    function, watched = watched_function([])
    graphs.add(1, function)
    del function
    with fake_driver.answering(answer):
        ok(begin(1 + is_nested, print))
    graphs.release()
    assert is_kept(watched)
    graphs.release()
    assert is_released(watched)

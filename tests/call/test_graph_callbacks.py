"""Python objects in graph nodes that are read back, replaced or updated, with the test playing the driver."""

import ctypes
import gc
import struct
import weakref
from functools import partial

import fake
import pytest
from cuda.bindings import driver, runtime
from cuda.bindings._v2 import driver as driver_v2
from served import NONE_IN_13, only_13
from support import HostFunction, Recording, is_kept, is_released, live_blocks, ok, python, run_on_another_thread


class Graphs:
    """Each graph has one host node, of the same number. Stream 9 is being captured into graph 9.

    `nodes` has each node's function and data. `owned` has each graph's user objects, and `queued` what the streams
    have yet to call. `contexts` has the ids of this thread's stack of contexts.
    """

    def __init__(self):
        self.nodes, self.objects, self.owned, self.queued, self.uploads, self.contexts = {}, {}, {}, [], 0, [1]

    def __call__(self, call):
        answer = getattr(self, call.name.removeprefix("cuda").removeprefix("cu").partition("_v")[0], None)
        return answer and answer(call)

    def GraphAddHostNode(self, call):
        self.nodes[call[1]] = call.read(4)
        call.write(0, call[1])

    def GraphAddNode(self, call):
        self.nodes[call[1]] = call.read("nodeParams")[16:32]
        call.write(0, call[1])

    def GraphHostNodeSetParams(self, call):
        self.nodes[call[0]] = call.read(1)

    def GraphExecHostNodeSetParams(self, call):
        self.nodes[call[0], call[1]] = call.read(2)

    def GraphHostNodeGetParams(self, call):
        call.write(1, self.nodes[call[0]])

    def GraphNodeGetParams(self, call):
        call.write(1, struct.pack("i12x", 3) + self.nodes[call[0]])

    def GraphNodeGetType(self, call):
        call.write(1, 3 if call[0] in self.nodes else 0)

    def GraphNodeGetContainingGraph(self, call):
        call.write(1, call[0])

    def GraphGetNodes(self, call):
        call.write(2, 1)
        if call[1]:
            call.write(1, call[0])

    def UserObjectCreate(self, call):
        self.objects[call["ptr"]] = call["destroy"]
        call.write(0, call["ptr"])

    def GraphRetainUserObject(self, call):
        self.owned.setdefault(call[0], []).append(call[1])

    def GraphReleaseUserObject(self, call):
        self.owned[call[0]].remove(call[1])
        self._collect()

    def LaunchHostFunc(self, call):
        if call[0] == 9:
            self.nodes[9] = struct.pack("PP", call[1], call[2])
        else:
            self.queued.append((call[1], call[2]))

    def StreamGetCaptureInfo(self, call):
        call.write(1, int(call[0] == 9))
        call.write(3, 9)

    def StreamCreate(self, call):
        call.write(0, 70)

    def GraphUpload(self, call):
        self.uploads += 1

    def CtxGetId(self, call):
        return call.write(1, self.contexts[-1]) if self.contexts else 201

    def DeviceGetCount(self, call):
        call.write(0, 2)

    def DevicePrimaryCtxGetState(self, call):
        call.write(2, call[0] == 1)

    def DevicePrimaryCtxRetain(self, call):
        call.write(0, call[1])

    def CtxPushCurrent(self, call):
        self.contexts.append(call[0])

    def CtxPopCurrent(self, call):
        self.contexts.pop()

    def _collect(self):
        for data in self.objects.keys() - {data for owned in self.owned.values() for data in owned}:
            run_on_another_thread(self.objects.pop(data), data)

    def add(self, graph, function):
        ok(driver.cuGraphAddHostNode(graph, [], 0, driver.CUDA_HOST_NODE_PARAMS(fn=function, userData="data")))

    def clone(self, graph, clone):
        self.nodes[clone], self.owned[clone] = self.nodes[graph], list(self.owned[graph])

    def destroy(self, graph):
        del self.owned[graph]
        self._collect()

    def run(self, node):
        run_on_another_thread(*struct.unpack("PP", self.nodes[node]))

    def finish(self):
        while self.queued:
            run_on_another_thread(*self.queued.pop(0))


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
        pytest.param(lambda node: from_members(ok(driver.cuGraphNodeGetParams(node)).host), marks=only_13),
        lambda node: from_members(ok(runtime.cudaGraphHostNodeGetParams(node))),
        pytest.param(lambda node: from_members(ok(runtime.cudaGraphNodeGetParams(node)).host), marks=only_13),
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
    graphs.destroy(1)
    assert is_kept(watched)
    graphs.run(2)
    assert seen == [("data",)]
    graphs.destroy(2)
    assert is_released(watched)


def test_a_c_function_is_read_back_as_its_address(graphs):
    graphs.nodes[1] = struct.pack("PP", 1234, 56)
    params = ok(driver.cuGraphHostNodeGetParams(1))
    assert (int(params.fn), params.userData) == (1234, 56)


class Data(bytearray):
    pass


@only_13
def test_a_c_function_and_its_buffer_that_are_read_back_outlast_their_replacement(graphs):
    seen = []
    function, data = HostFunction(seen.append), Data(8)
    watched, address = [weakref.ref(function), weakref.ref(data)], ctypes.addressof(ctypes.c_char.from_buffer(data))
    ok(driver.cuGraphAddHostNode(1, [], 0, driver.CUDA_HOST_NODE_PARAMS(fn=function, userData=data)))
    saved = ok(driver.cuGraphHostNodeGetParams(1))
    assert bytes(saved) == bytes(function) + struct.pack("P", address)
    del function, data
    ok(driver.cuGraphHostNodeSetParams(1, driver.CUDA_HOST_NODE_PARAMS(fn=1234)))
    ok(driver.cuGraphHostNodeSetParams(1, saved))
    del saved
    assert all(map(is_kept, watched))
    graphs.run(1)
    assert seen == [address]
    ok(driver.cuGraphDestroyNode(1))
    assert all(map(is_released, watched))


def test_data_can_be_closed_while_a_graph_has_it_and_a_released_view_keeps_what_it_showed(graphs):
    data, shown = Data(8), Data(8)
    watched = weakref.ref(shown)
    with memoryview(shown) as view:
        ok(driver.cuLaunchHostFunc(9, 1234, view))
    ok(driver.cuGraphAddHostNode(1, [], 0, driver.CUDA_HOST_NODE_PARAMS(fn=1234, userData=data)))
    data.clear()
    del shown, view
    assert is_kept(watched)
    graphs.destroy(9)
    assert is_released(watched)


def test_an_owner_of_its_own_graph_goes_if_the_node_has_only_a_weak_reference(graphs):
    class Owner:
        def __init__(self):
            self.steps = 0
            ok(
                driver.cuGraphAddHostNode(
                    1, [], 0, driver.CUDA_HOST_NODE_PARAMS(fn=Owner.step, userData=weakref.proxy(self))
                )
            )

        def step(self):
            self.steps += 1

    owner = Owner()
    graphs.run(1)
    watched = weakref.ref(owner)
    assert owner.steps == 1
    del owner
    assert watched() is None


# ---- Executable graphs ----


def update(function, node=1):
    ok(driver.cuGraphExecHostNodeSetParams(40, node, driver.CUDA_HOST_NODE_PARAMS(fn=function)))


def update_watched(node=1):
    function, watched = watched_function([])
    update(function, node)
    return watched


@pytest.fixture
def executable(graphs):
    yield
    ok(driver.cuGraphExecDestroy(40))
    graphs.finish()


def test_what_an_update_replaces_lives_until_its_successor_is_called(graphs, executable):
    replaced, untouched = update_watched(), update_watched(node=2)
    successor = update_watched()
    assert is_kept(replaced)
    graphs.run((40, 1))
    assert is_released(replaced)
    assert (untouched() is not None, successor() is not None, graphs.uploads) == (True, True, 0)


def test_what_an_address_replaces_lives_until_the_launches_so_far_are_done(graphs, executable):
    replaced = update_watched()
    update(1234)
    assert (is_kept(replaced), graphs.uploads) == (True, 1)
    graphs.finish()
    assert is_released(replaced)


def test_updates_that_are_never_launched_do_not_pile_up(graphs, executable):
    watched = []
    for _ in range(100):
        watched.append(update_watched())
        graphs.finish()
    assert is_released(watched[-6])
    assert 0 < sum(item() is not None for item in watched) <= 4


def test_a_failed_update_or_destroy_releases_nothing(fake_driver, graphs, executable):
    watched, (function, refused) = update_watched(), watched_function([])
    with fake_driver.answering(lambda call: 1 if "Exec" in call.name else graphs(call)):
        assert driver.cuGraphExecHostNodeSetParams(40, 1, driver.CUDA_HOST_NODE_PARAMS(fn=function)) == (1,)
        assert driver.cuGraphExecDestroy(40) == (1,)
    del function
    graphs.finish()
    assert is_released(refused)
    assert is_kept(watched)


@pytest.mark.parametrize("contexts", [[1], [], [5]], ids=["its own context", "none", "another"])
@pytest.mark.parametrize("destroy", [driver.cuGraphExecDestroy, runtime.cudaGraphExecDestroy])
def test_an_update_outlives_the_executable_graph_until_its_launches_are_done(graphs, destroy, contexts):
    watched = update_watched()
    graphs.contexts = list(contexts)
    ok(destroy(40))
    assert (is_kept(watched), graphs.uploads, graphs.contexts) == (True, 1, contexts)
    graphs.finish()
    assert is_released(watched)


def test_an_executable_graph_whose_context_is_gone_is_not_uploaded(graphs):
    graphs.contexts = [7]
    watched = update_watched()
    graphs.contexts = [8]
    ok(driver.cuGraphExecDestroy(40))
    assert (is_kept(watched), graphs.uploads) == (True, 0)


# ---- Nodes that are set again ----


def in_a_node(function):
    params = driver.CUDA_HOST_NODE_PARAMS(fn=function, userData=1)
    ok(driver.cuGraphAddHostNode(9, [], 0, params))
    return params


def in_a_general_node(function):
    params = driver.CUgraphNodeParams(type=driver.CUgraphNodeType.CU_GRAPH_NODE_TYPE_HOST)
    params.host.fn, params.host.userData = function, 1
    before = bytes(params)
    ok(driver.cuGraphAddNode(9, [], *NONE_IN_13, 0, params))
    assert bytes(params) == before
    return params


def in_a_capture(function):
    ok(driver.cuLaunchHostFunc(9, function, 1))


def as_an_address(function):
    ok(driver.cuGraphAddHostNode(9, [], 0, driver.CUDA_HOST_NODE_PARAMS(fn=1234)))


class Nodes:
    """Lets a test play a driver before 13.1. Such a driver's nodes are memory that has their graph's handle in some
    word; here in `word`, and in an earlier one that of the graph which a clone was made from."""

    def __init__(self, graphs, word=5):
        self.graphs, self.word, self.memory, self.made = graphs, word, [], []

    def new(self, graph, original=None):
        words = (ctypes.c_uint64 * 200)()
        words[2], words[self.word] = original or graph, graph
        self.memory.append(words)
        return ctypes.addressof(words)

    def __call__(self, call):
        if call.name in ("cuGraphCreate", "cuGraphClone"):
            self.made.append(0x7000 + 0x100 * len(self.made))
            call.write(0, self.made[-1])
        elif call.name == "cuGraphDestroy":
            self.made.remove(call[0])
        elif call.name == "cuGraphAddHostNode" and call[1] in self.made:
            call.write(0, self.new(call[1]))
        elif call.name == "cuGraphNodeFindInClone":
            call.write(0, self.new(call[2], self.made[0]))
        else:
            return self.graphs(call)


def replace_in_a_node(start, kind, version):
    """Python and C functions take turns in one node. The parameters that it began with outlive the graph."""
    library, graphs, seen = fake.load("driver"), Graphs(), []
    library.set_version(version)
    nodes, watched = Nodes(graphs), []
    node = 9 if version > 13000 else nodes.new(9, original=8)
    with library.answering(nodes):
        _first = start(kind(seen.append))
        graphs.nodes[node] = graphs.nodes[9]
        for data, convert in enumerate([HostFunction, partial, partial, HostFunction, HostFunction], start=2):
            function = convert(seen.append)
            watched.append(weakref.ref(function))
            params = driver.CUDA_HOST_NODE_PARAMS(fn=function, userData=data)
            ok(driver.cuGraphHostNodeSetParams(node, params))
            assert bytes(ok(driver.cuGraphHostNodeGetParams(node)))[:8] == bytes(params)[:8]
            assert ok(driver.cuGraphHostNodeGetParams(node)).userData == data
            graphs.run(node)
            if data == 3:
                graphs.nodes[9] = graphs.nodes[node]
                graphs.clone(9, 10)
    del function, params
    assert [is_kept(item) for item in watched] == [False, True, False, False, True]
    graphs.run(10)
    assert (seen, nodes.made) == ([2, 3, 4, 5, 6, 3], [])
    graphs.destroy(9)
    graphs.destroy(10)
    assert all(map(is_released, watched))


@pytest.mark.parametrize("version", [13000, pytest.param(13010, marks=only_13)])
@pytest.mark.parametrize("kind", ["partial", "HostFunction"])
@pytest.mark.parametrize("start", ["in_a_node", "in_a_general_node", "in_a_capture", "as_an_address"])
def test_what_is_set_in_a_node_lives_until_no_graph_has_it(start, kind, version):
    python(f"from tests.call.test_graph_callbacks import *; replace_in_a_node({start}, {kind}, {version})")


def set_in_a_node_of_unknown_graph(has_memory):
    """This driver's nodes do not have their graph's handle where it is looked for, or are no addresses at all."""
    library, graphs, seen = fake.load("driver"), Graphs(), []
    library.set_version(13000)
    nodes, function, data = Nodes(graphs, word=150), HostFunction(seen.append), bytearray(8)
    if not has_memory:
        nodes.new = lambda graph, original=None: 1
    node, watched = nodes.new(1), weakref.ref(function)
    graphs.nodes[node] = bytes(16)

    def blocks_after(count, function):
        with library.answering(nodes):
            for _ in range(count):
                ok(driver.cuGraphHostNodeSetParams(node, driver.CUDA_HOST_NODE_PARAMS(fn=function, userData=data)))
        return live_blocks()

    before = blocks_after(10, function)
    assert blocks_after(1000, function) - before < 100
    del function
    gc.collect()
    assert (is_kept(watched), graphs.owned) == (True, {})
    graphs.run(node)
    assert len(seen) == 1


@pytest.mark.parametrize("has_memory", [True, False])
def test_where_a_nodes_graph_cannot_be_found_what_is_set_is_kept_once(has_memory):
    python(f"from tests.call.test_graph_callbacks import *; set_in_a_node_of_unknown_graph({has_memory})")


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
@only_13
def test_a_recapture_keeps_the_callables_that_its_nodes_still_point_at(fake_driver, graphs, begin, is_nested):
    """Node 1 is a host node in graph 1, and node 2 has that graph as its child."""

    def answer(call):
        if call.name == "cuGraphNodeGetType":
            return call.write("type", {1: 3, 2: 4}[call["hNode"]])
        if call.name == "cuGraphChildGraphNodeGetGraph":
            return call.write("phGraph", 1)
        return graphs(call)

    function, watched = watched_function([])
    graphs.add(1, function)
    del function
    graphs.owned["before"] = graphs.owned.pop(1)
    with fake_driver.answering(answer):
        ok(begin(1 + is_nested, print))
    graphs.destroy("before")
    assert is_kept(watched)
    graphs.destroy(1 + is_nested)
    assert is_released(watched)

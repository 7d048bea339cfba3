import copy
import ctypes
import gc
import pickle
import weakref

import numpy as np
import pytest
from cuda.bindings import driver
from cuda.bindings._internal._types import Struct
from support import live_blocks, ok

CLASSES = sorted({cls for cls in vars(driver).values() if isinstance(cls, type) and issubclass(cls, Struct)}, key=repr)


def churn():
    """Reuses any memory that has been freed."""
    gc.collect()
    return [driver.CUgraphNodeParams.from_buffer(b"\xff" * 256) for _ in range(50)], [
        bytearray(b"\xff" * n) for n in range(400)
    ]


def test_every_struct_starts_zeroed_and_can_be_shown():
    assert len(CLASSES) > 250
    for cls in CLASSES:
        assert bytes(cls()) == bytes(driver.sizeof(cls))
        assert "Error" not in repr(cls.from_buffer(b"\x55" * driver.sizeof(cls)))


def test_every_struct_copies_and_those_without_pointers_pickle():
    pickled = 0
    for cls in CLASSES:
        payload = bytes(index % 251 for index in range(driver.sizeof(cls)))
        original = cls.from_buffer(payload)
        twins = [copy.copy(original)]
        try:
            twins += [pickle.loads(pickle.dumps(original)), copy.deepcopy(original)]
            pickled += 1
        except TypeError as error:
            assert "has pointer members" in str(error)  # noqa: PT017
        memoryview(original)[:] = bytes(len(payload))
        assert {(type(twin), bytes(twin)) for twin in twins} == {(cls, payload)}
    assert 150 < pickled < len(CLASSES)


# Written by release 0.1.0. Every later release must open them.
STORED = {
    "handle": b"\x80\x02ccuda.bindings.driver\nCUdeviceptr\nM\x00\x10\x85\x81.",
    "enum": b"\x80\x02ccuda.bindings.driver\nCUresult\nMX\x02\x85R.",
    "struct": b"\x80\x03ccuda.bindings.driver\nCUmemLocation\n)\x81C\x08\x01\x00\x00\x00\x07\x00\x00\x00N\x86b.",
    "shorter struct": b"\x80\x03ccuda.bindings.driver\nCUmemLocation\n)\x81C\x04\x01\x00\x00\x00N\x86b.",
}


def test_stored_pickles_open():
    handle, member, location, shorter = map(pickle.loads, STORED.values())
    assert (handle, member) == (driver.CUdeviceptr(4096), driver.CUresult.CUDA_ERROR_NOT_READY)
    assert (location.type, location.id, shorter.type, shorter.id) == (1, 7, 1, 0)


def test_tensor_maps_are_aligned_however_they_are_made(fake_driver):
    made = [driver.CUtensorMap() for _ in range(32)]
    made += [*map(copy.copy, made), *(pickle.loads(pickle.dumps(item)) for item in made)]
    made += [ok(driver.cuTensorMapEncodeTiled(0, 1, 0, [1], [], [1], [1], 0, 0, 0, 0)) for _ in range(32)]
    assert {item.getPtr() % 64 for item in made} == {0}


def test_repr_has_a_line_for_each_member():
    text = repr(driver.CUmemAccessDesc(location=driver.CUmemLocation(id=3)))
    assert text.splitlines()[:3] == [
        "location :",
        "    type : <CUmemLocationType.CU_MEM_LOCATION_TYPE_INVALID: 0>",
        "    id : 3",
    ]


def test_reserved_members_are_hidden():
    assert not hasattr(driver.CUipcMemHandle(), "reserved")
    with pytest.raises(TypeError, match="unexpected keyword argument 'reserved'"):
        driver.CUmemPoolProps(reserved=b"")


@pytest.mark.parametrize(
    ("make", "take", "read"),
    [
        (lambda: driver.CUmemAllocationProp(location=driver.CUmemLocation(id=7)), lambda p: p.location, lambda v: v.id),
        (lambda: driver.CUlaunchConfig(hStream=7), lambda p: p.hStream, int),
        (lambda: driver.CUtensorMap(opaque=[7] * 16), lambda p: p.opaque[15], int),
        (lambda: driver.CUlaunchConfig(attrs=[driver.CUlaunchAttribute(id=7)]), lambda p: p.attrs[0], lambda v: v.id),
        (lambda: driver.CUextent3D(width=7), memoryview, lambda v: v[0]),
    ],
)
def test_a_view_outlives_its_parent(make, take, read):
    view = take(make())
    kept = churn()
    assert read(view) == 7
    del kept


def test_nested_members_write_through_and_assignment_copies():
    config, attribute = driver.CUlaunchConfig(), driver.CUlaunchAttribute()
    attribute.value.clusterDim.x = 2
    config.attrs = [attribute]
    attribute.value.clusterDim.x = 3
    config.attrs[0].value.clusterDim.y = 4
    dimensions = config.attrs[0].value.clusterDim
    assert (dimensions.x, dimensions.y, config.numAttrs) == (2, 0, 0)


def test_a_list_member_can_be_cleared_and_set_again():
    config = driver.CUlaunchConfig()
    for value in (
        [driver.CUlaunchAttribute()],
        [],
        (driver.CUlaunchAttribute(),) * 9,
        None,
        [driver.CUlaunchAttribute()],
    ):
        config.attrs = value
        assert len(config.attrs) == len(value or ())


def test_a_new_list_leaves_copies_and_views_of_the_old_one_alone():
    for take in (lambda config: copy.copy(config).attrs[0], lambda config: config.attrs[0], copy.copy):
        config = driver.CUlaunchConfig(attrs=[driver.CUlaunchAttribute(id=1)])
        config.attrs = [driver.CUlaunchAttribute(id=2)]
        earlier = take(config)
        config.attrs = [driver.CUlaunchAttribute(id=3)]
        assert (getattr(earlier, "attrs", [earlier])[0].id, config.attrs[0].id) == (2, 3)


def test_a_refused_value_leaves_the_member_as_it_was():
    properties, config = (
        driver.CUdevprop(maxGridSize=[1, 2, 3]),
        driver.CUlaunchConfig(attrs=[driver.CUlaunchAttribute(id=4)]),
    )
    for value, error in (([9, 9], IndexError), ([9, 9, 2**40], OverflowError), ([9, 9, "x"], TypeError)):
        with pytest.raises(error, match=r"CUdevprop\.maxGridSize"):
            properties.maxGridSize = value
    with pytest.raises(TypeError, match=r"CUlaunchConfig\.attrs: item 1"):
        config.attrs = [driver.CUlaunchAttribute(), driver.CUextent3D()]
    with pytest.raises(AttributeError):
        del config.gridDimX
    assert (properties.maxGridSize, [item.id for item in config.attrs]) == ([1, 2, 3], [4])


def into_member(source):
    node = driver.CUgraphNodeParams()
    node.memcpy.copyParams = source
    return node


@pytest.mark.parametrize("pass_on", [lambda source: source, copy.copy, into_member])
def test_a_pointer_member_keeps_its_buffer_wherever_the_struct_is_copied(pass_on):
    array = np.zeros(16, np.uint8)
    watched, holder = weakref.ref(array), pass_on(driver.CUDA_MEMCPY3D(srcHost=array))
    del array
    assert watched() is not None
    del holder
    assert watched() is None


def test_an_item_of_a_list_keeps_its_buffer():
    attribute, array = driver.CUlaunchAttribute(), np.zeros(16, np.uint8)
    attribute.value.accessPolicyWindow.base_ptr = array
    watched, config = weakref.ref(array), driver.CUlaunchConfig(attrs=[attribute])
    del array, attribute
    assert config.attrs[0].value.accessPolicyWindow.base_ptr == watched().ctypes.data
    config.attrs = []
    assert watched() is None


def test_kernel_arguments_in_a_member_stay_readable():
    params = driver.CUDA_KERNEL_NODE_PARAMS()
    params.kernelParams = [driver.CUdeviceptr(4096), 5, driver.CUextent3D(width=6)], [None, ctypes.c_ulong, None]
    kept = churn()
    slots = (ctypes.POINTER(ctypes.c_uint64) * 4).from_address(params.kernelParams)
    assert ([slot[0] for slot in slots[:3]], bool(slots[3])) == ([4096, 5, 6], False)
    del kept


def test_a_cycle_through_a_callback_is_collected():
    class Owner:
        def __init__(self):
            self.node = driver.CUgraphNodeParams()
            self.context = self.node.host.ctx
            self.node.host.fn = self.run

        def run(self, data):
            pass

    watched = weakref.ref(Owner())
    gc.collect()
    assert watched() is None


def test_a_list_that_the_driver_points_at_is_copied_out(fake_driver):
    graphs = (ctypes.c_uint64 * 2)(11, 12)
    node = driver.CUgraphNodeParams(type=driver.CUgraphNodeType.CU_GRAPH_NODE_TYPE_CONDITIONAL)
    node.conditional.size = 2
    offset = 16 + fake_driver.numbers["offsetof(struct CUDA_CONDITIONAL_NODE_PARAMS, phGraph_out)"]
    with fake_driver.answering(
        lambda call: setattr(
            ctypes.c_void_p.from_address(call["nodeParams"] + offset), "value", ctypes.addressof(graphs)
        )
    ):
        ok(driver.cuGraphAddNode(0, None, None, 0, node))
    graphs[0] = 0
    assert node.conditional.phGraph_out == [driver.CUgraph(11), driver.CUgraph(12)]
    assert node.extSemWait.extSemArray == []


def test_a_list_is_reused_only_if_nothing_sees_it_and_every_new_item_is_right():
    params = driver.CUDA_EXT_SEM_WAIT_NODE_PARAMS(extSemArray=[1, 2])
    earlier = params.extSemArray
    params.extSemArray = earlier[::-1]
    params.extSemArray = [int(item) + 2 for item in params.extSemArray]
    texture = driver.CUDA_TEXTURE_DESC(borderColor=[1.0, 2.0, 3.0, 4.0])
    with pytest.raises(TypeError):
        params.extSemArray = [9, "x"]
    with pytest.raises(TypeError):
        texture.borderColor = [9.0, 9.0, 9.0, "x"]
    assert [list(map(int, item)) for item in (earlier, params.extSemArray)] == [[1, 2], [4, 3]]
    assert texture.borderColor == [1, 2, 3, 4]


def test_a_long_chain_of_structs_is_freed_without_recursion():
    before = live_blocks()
    resource = driver.CUdevResource()
    for _ in range(100_000):
        resource = driver.CUdevResource(nextResource=[resource])
    del resource
    assert live_blocks() - before < 5000

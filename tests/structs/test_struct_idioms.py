"""Structs as programs written for NVIDIA's package use them: lists, views of addresses, subclasses and pickles."""

import copy
import ctypes
import pickle
import weakref

import fake
import numpy as np
import pytest
from cuda.bindings import driver, nvml, runtime
from served import cufile
from support import live_blocks, ok

CLONES = [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]


class Data(bytearray):
    pass


def test_items_of_lists_and_arrays_are_copies_that_keep_what_they_point_at():
    data, attribute = Data(8), driver.CUlaunchAttribute()
    attribute.value.accessPolicyWindow.base_ptr = data
    watched, config = weakref.ref(data), driver.CUlaunchConfig(attrs=[attribute])
    item = config.attrs[0]
    item.id = 4
    assert config.attrs[0].id == 0
    del data, attribute, config
    assert watched() is not None
    del item
    assert watched() is None
    frame = runtime.cudaEglFrame()
    plane, array = frame.planeDesc[0], frame.frame.pArray[0]
    plane.width, frame.frame.pArray = 3, [1, 2, 3]
    assert (frame.planeDesc[0].width, int(array)) == (0, 0)


@pytest.mark.parametrize("cls", [driver.CUDA_CONDITIONAL_NODE_PARAMS, runtime.cudaConditionalNodeParams])
def test_an_output_list_that_is_not_filled_yet_has_null_items(cls):
    assert (cls().phGraph_out, list(map(int, cls(size=2).phGraph_out))) == ([], [0, 0])


def test_a_list_of_numbers_behind_a_pointer_is_a_view_and_an_empty_one_a_list():
    placements = nvml.VgpuPlacementList_v2()
    assert placements.placement_ids == nvml.VgpuProcessesUtilizationInfo_v1().vgpu_proc_util_array == []
    placements.placement_ids = [1, 2]
    ids = placements.placement_ids
    ids[0] = 9
    assert placements.placement_ids.tolist() == [9, 2]
    del placements
    assert ids.tolist() == [9, 2]


def test_a_new_struct_has_no_version_and_a_call_fills_it_in():
    query, seen = nvml.CoolerInfo_v1(), []
    assert query.version == 0
    with fake.load("nvml").answering(lambda call: seen.append(call.read(1)[:4])):
        nvml.device_get_cooler_info(1, query)
    assert seen == [(1 << 24 | 16).to_bytes(4, "little")]


def test_a_subscript_assigns_a_member_or_the_whole_of_a_struct():
    memory, data = nvml.Memory_v2(), np.zeros(1, nvml.memory_v2_dtype)
    data["total"] = 5
    memory[0] = data
    memory["used"] = 2
    assert (memory.total, memory.used) == (5, 2)
    with pytest.raises(TypeError, match="expected 0 or a member's name"):
        memory[1] = data


def test_a_member_of_one_struct_takes_a_column_as_that_of_many_does():
    assert (nvml.FieldValue(field_id=[7]).field_id, nvml.FieldValue(field_id=np.array([8])).field_id) == (7, 8)


# ---- Views of an address ----


def test_what_is_assigned_through_a_view_of_a_struct_lives_as_long_as_that_struct(fake_driver):
    data, request = Data(8), driver.CUDA_MEMCPY2D(dstMemoryType=1, WidthInBytes=9, Height=1)
    watched = weakref.ref(data)
    driver.CUDA_MEMCPY2D(_ptr=request.getPtr()).dstHost = data
    del data
    assert watched() is not None
    with pytest.raises(ValueError, match="at least 9 bytes, got one of 8"):
        driver.cuMemcpy2D(request)
    del request
    assert watched() is None


def test_a_list_that_is_assigned_through_a_view_reads_back_through_the_struct_and_another_view():
    config = driver.CUlaunchConfig()
    driver.CUlaunchConfig(config.getPtr()).attrs = [driver.CUlaunchAttribute(id=4)]
    assert config.attrs[0].id == driver.CUlaunchConfig(config.getPtr()).attrs[0].id == 4


@pytest.mark.parametrize(
    ("view", "member"),
    [
        (lambda memory: driver.CUDA_MEMCPY2D(memory.ctypes.data), "srcHost"),
        (lambda memory: driver.CUgraphNodeParams(memory.ctypes.data).host, "userData"),
        (lambda memory: cufile.IOVec.from_ptr(memory.ctypes.data, owner=memory), "base_"),
        (lambda memory: cufile.IOVec.from_data(memory[:2].view(cufile.io_vec_dtype)), "base_"),
    ],
)
def test_what_is_assigned_in_other_memory_lives_until_it_is_assigned_again(view, member):
    memory, data = np.zeros(64, np.uint64), Data(8)
    watched, address = weakref.ref(data), ctypes.addressof(ctypes.c_char.from_buffer(data))
    setattr(view(memory), member, data)
    del data
    assert (watched() is not None, address in memory) == (True, True)
    setattr(view(memory), member, None)
    assert (watched(), memory.any()) == (None, False)


def test_raw_addresses_in_other_memory_keep_nothing():
    memory = np.zeros((1001, 32), np.uint64)
    driver.CUDA_MEMCPY2D(memory[0].ctypes.data).srcHost = bytearray(1)
    before = live_blocks()
    for row in range(1, 1001):
        driver.CUDA_MEMCPY2D(memory[row].ctypes.data, srcHost=1 << 20, dstHost=None)
        driver.CUDA_HOST_NODE_PARAMS(memory[row].ctypes.data, fn=1 << 20, userData=1 << 21)
    assert live_blocks() - before < 100
    driver.CUDA_MEMCPY2D(memory[0].ctypes.data).srcHost = None


# ---- Subclasses ----


class Fields(nvml.FieldValue):
    __slots__ = ("label",)

    def __init__(self, label, count=3):
        super().__init__(count, scope_id=9)
        self.label = label


class Location(driver.CUmemLocation):
    __slots__ = ("__dict__", "label")

    def __init__(self, device, *, label):
        super().__init__(id=device)
        self.label, self.more = label, [label]


class Stream(driver.CUstream):
    __slots__ = ("label",)


@pytest.mark.parametrize("clone", [lambda value: value, *CLONES])
@pytest.mark.parametrize(("label", "count"), [("a", 3), (2, 5), (10**12, 0), (None, 70_000)])
def test_a_subclass_has_its_own_constructor_and_slots(clone, label, count):
    fields, location, stream = Fields(label, count), Location(3, label=label), Stream(5)
    stream.label = label
    fields, location, stream = clone(fields), clone(location), clone(stream)
    assert (type(fields), fields.label, fields["scope_id"].tolist()) == (Fields, label, [9] * count)
    assert (type(location), location.id, location.label, location.more) == (Location, 3, label, [label])
    assert (type(stream), int(stream), stream.label) == (Stream, 5, label)


def test_a_subclass_may_pass_an_address_up():
    class Shared(driver.CUDA_MEMCPY2D):
        def __init__(self, original):
            self.early = memoryview(self), self.srcDevice, self.getPtr()
            super().__init__(_ptr=original.getPtr())

    original = driver.CUDA_MEMCPY2D(Height=4, srcDevice=7)
    shared = Shared(original)
    assert (shared.getPtr(), shared.Height, int(shared.srcDevice)) == (original.getPtr(), 4, 7)
    assert not any(shared.early[0])


def test_a_subclass_without_a_constructor_checks_its_arguments_and_is_made_once():
    class Plain(nvml.FieldValue):
        pass

    assert (len(Plain(size=4)), Plain(field_id=2).field_id, len(Plain(70_000))) == (4, 2, 70_000)
    with pytest.raises(TypeError, match="unexpected keyword argument 'colour'"):
        Plain(colour=1)
    with pytest.raises(ValueError, match="has its memory already"):
        Plain(2).__init__(3)


@pytest.mark.parametrize("clone", CLONES[1:])
def test_an_array_with_raw_addresses_pickles_and_one_with_a_buffer_does_not(clone):
    assert clone(cufile.IOVec(base_=1 << 20, len=4)).base_ == 1 << 20
    with pytest.raises(TypeError, match="has pointer members"):
        clone(cufile.IOVec(base_=bytearray(4)))


def test_a_pickled_array_whose_struct_has_grown_keeps_its_members_by_name():
    stored = np.array([(7, 2)], [("pid", "u4"), ("gpu_instance_id", "u4")])
    info = getattr(nvml, "__pyx_unpickle_ProcessInfo")(nvml.ProcessInfo, 0, None)
    info.__setstate__((stored, None))
    assert (info.pid, info.used_gpu_memory, info.gpu_instance_id) == (7, 0, 2)


def test_a_new_dim3_is_one_by_one_by_one():
    params = runtime.cudaKernelNodeParams()
    assert [(size.x, size.y, size.z) for size in (runtime.dim3(), params.gridDim, params.blockDim)] == [(1, 1, 1)] * 3


def test_a_stream_and_no_other_handle_has_the_stream_protocol():
    for cls in (driver.CUstream, runtime.cudaStream_t, Stream):
        assert cls(2**63 + 1).__cuda_stream__() == (0, 2**63 + 1)
    assert driver.CUlaunchConfig(hStream=5).hStream.__cuda_stream__() == (0, 5)
    assert not hasattr(ok(driver.cuEventCreate(0)), "__cuda_stream__")


def test_an_unsigned_long_in_a_union_has_all_its_bits():
    assert nvml.Value(ul_val=1 << 40).ul_val == 1 << 40

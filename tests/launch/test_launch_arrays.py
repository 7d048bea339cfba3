"""Kernel's pointer arguments on the fake driver: each protocol's checks, and the ordering of streams."""

import contextlib
import gc
import sys
import types
import weakref

import culean
import numpy as np
import pytest
from cuda.bindings import driver
from launch_support import (
    ADDRESS,
    DEVICE,
    LEGACY,
    PRIMARY,
    Buffer,
    Capsule,
    Cupy,
    Exchange,
    FlaggedCupy,
    Interface,
    ManagedExchange,
    OldCapsule,
    Torch,
    TorchStream,
    current_streams,
    exchange_table,
    install_libraries,
    modelled,
)
from support import live_blocks, python

KINDS = [Torch, Exchange, ManagedExchange, Cupy, FlaggedCupy, Interface, Capsule, OldCapsule]
every_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture
def model(fake_driver, monkeypatch):
    install_libraries(monkeypatch)
    with modelled(fake_driver) as created:
        yield created


def address_of(model, signature, value):
    model.kernel(signature)(1, 1, value)
    return model.launches[-1].numbers[0]


def test_addresses_pass_as_they_are(model):
    for value in (ADDRESS, np.uint64(ADDRESS), driver.CUdeviceptr(ADDRESS)):
        assert address_of(model, "*f32", value) == ADDRESS
    assert address_of(model, "*f32", None) == 0
    assert address_of(model, "*void", 2**64 - 1) == 2**64 - 1


@pytest.mark.parametrize("value", [1.0, True, "x", bytes(4), [1.0], driver.CUstream(8), np.float32(4)], ids=repr)
def test_what_is_no_pointer_is_refused(model, value):
    with pytest.raises(TypeError, match=r"argument 1 \(x: \*f32\): expected an array on the GPU"):
        address_of(model, "x: *f32", value)


def test_bad_addresses_are_refused(model):
    with pytest.raises(OverflowError):
        address_of(model, "*f32", -4)
    for value in (ADDRESS + 2, driver.CUdeviceptr(ADDRESS + 2), Torch(address=ADDRESS + 2)):
        with pytest.raises(ValueError, match="a multiple of 4"):
            address_of(model, "*f32", value)


@every_kind
def test_each_element_type_matches_only_itself(model, kind):
    names = {f"{letter}{bits}": f"{letter}{bits // 8}" for letter in "iuf" for bits in (16, 32, 64)}
    names |= {"i8": "i1", "u8": "u1", "c64": "c8", "c128": "c16", "bool": "?"}
    for name in [*names, "bf16", "f8e4m3"]:
        kernel = model.kernel(f"*{name}")
        for given, dtype in names.items():
            refusal = pytest.raises(TypeError, match=f"expected an array of {name}, got one of {given}$")
            with contextlib.nullcontext() if given == name else refusal:
                kernel(1, 1, kind(dtype))
    assert [launch.numbers for launch in model.launches] == [[ADDRESS]] * len(names)
    assert address_of(model, "*void", kind("i2")) == ADDRESS


@every_kind
def test_arrays_must_be_in_c_order_unless_declared_strided(model, kind):
    for shape, strides in [((), ()), ((2, 3), (3, 1)), ((2, 1, 3), (3, 99, 1)), ((0, 3), (1, 7))]:
        assert address_of(model, "*f32", kind("f4", shape, strides)) == ADDRESS
    for shape, strides in [((4,), (2,)), ((4,), (-1,)), ((4,), (0,)), ((2, 3), (1, 2)), ((2, 3), (4, 1))]:
        with pytest.raises(ValueError, match="contiguous in C order"):
            address_of(model, "*f32", kind("f4", shape, strides))
        assert address_of(model, "strided *f32", kind("f4", shape, strides)) == ADDRESS


@pytest.mark.parametrize("kind", [Exchange, ManagedExchange, Interface, Capsule, OldCapsule])
def test_read_only_arrays_need_a_const_pointer(model, kind):
    assert address_of(model, "const *f32", kind(readonly=True)) == ADDRESS
    with pytest.raises(ValueError, match="expected a writable array"):
        address_of(model, "*f32", kind(readonly=True))


def test_an_old_capsule_is_read_only_unless_an_interface_says_otherwise(model):
    class Bare(Capsule):
        __dlpack__ = OldCapsule.__dlpack__

    assert address_of(model, "const *f32", Bare()) == ADDRESS
    with pytest.raises(ValueError, match="expected a writable array"):
        address_of(model, "*f32", Bare())


@every_kind
def test_an_array_on_another_device_is_refused(model, kind):
    model.memory = (2, 0, 0)
    with pytest.raises(ValueError, match="on device 1, where the kernel is, got one on device 0"):
        address_of(model, "*f32", kind(device=(2, 0)))


@pytest.mark.parametrize("kind", [Torch, Exchange, Interface, Capsule, Buffer])
def test_host_memory_is_refused_unless_managed_or_page_locked(model, kind):
    for device, model.memory in [((13, 0), (2, 1, 0)), ((3, 0), (1, 0, 0))]:
        assert address_of(model, "*f32", kind(device=device)) == ADDRESS
    model.memory = (0, 0, -2)
    with pytest.raises(TypeError, match=f"got a {kind.__name__} in .*memory.*: copy it to the GPU first"):
        address_of(model, "*f32", kind(device=(1, 0)))


@pytest.mark.parametrize("array", [np.ones(4, "f4"), np.array(4096)])
def test_a_numpy_array_in_ordinary_memory_is_refused(model, array):
    model.memory = (0, 0, -2)
    with pytest.raises(TypeError, match=r"got a numpy\.ndarray in host memory"):
        address_of(model, "*void", array)


@pytest.mark.parametrize("memory", [(1, 0, 0), (2, 1, 0)], ids=["page-locked", "managed"])
def test_a_numpy_array_that_the_gpu_reaches_is_checked_launched_and_waited_for(model, memory):
    model.memory, array, current_streams["cupy"] = memory, np.ones(4, "f4"), 90
    assert address_of(model, "*f32", array) == array.ctypes.data
    assert model.work == ["launch on 90", "the host waits for 90"]
    assert address_of(model, "*f32", array.view(np.recarray)) == array.ctypes.data
    for wrong, words in [
        (array[::2], "contiguous"),
        (array.view("i4"), "i32"),
        (np.frombuffer(bytes(4), "f4"), "read"),
    ]:
        with pytest.raises((TypeError, ValueError), match=words):
            address_of(model, "*f32", wrong)


def test_registered_memory_passes_by_its_address_on_the_device(model):
    model.memory, model.device_address = (1, 0, 0), ADDRESS
    assert address_of(model, "*f32", np.ones(4, "f4")) == ADDRESS


def test_page_locked_memory_that_its_owner_calls_the_cpus_follows_every_library(model):
    current_streams.update(torch=80, cupy=90)
    model.memory, capsule = (1, 0, 0), Capsule(device=(1, 0))
    model.kernel("*f32, *f32, *f32")(1, 1, Cupy(), Torch(device=(1, 0)), capsule)
    assert model.work == ["90 waits for 80", "launch on 90", "the host waits for 90"]
    assert capsule.told is None


@pytest.mark.parametrize("kind", [Exchange, Capsule])
def test_another_kind_of_device_is_refused(model, kind):
    with pytest.raises(TypeError, match="another kind of device"):
        address_of(model, "*f32", kind(device=(10, 0)))


def test_each_object_of_a_class_is_read_by_the_protocol_that_it_has(model):
    class Wrapper(Capsule):
        @property
        def __cuda_array_interface__(self):
            if self.stream is None:
                raise TypeError("this element type has no type string")
            return Interface.__cuda_array_interface__.fget(self)

        changes = ()

    class Loose(types.SimpleNamespace):
        def __index__(self):
            return 64

    kernel = model.kernel("*f32")
    for array in (Wrapper(), Wrapper(stream=90), Wrapper()):
        kernel(1, 1, array)
    waited = ["launch on 1", "the host waits for 1"]
    assert model.work == [*waited, "launch on 90", *waited]
    interface = Loose(__cuda_array_interface__=Interface().__cuda_array_interface__)
    assert [address_of(model, "*f32", item) for item in (Loose(), interface, Loose())] == [64, ADDRESS, 64]


@every_kind
def test_only_an_empty_array_may_lack_memory(model, kind):
    assert address_of(model, "*f32", kind("f4", (0,), address=0)) == 0
    with pytest.raises(ValueError, match="elements but no memory"):
        address_of(model, "*f32", kind(address=0))


def test_a_cuda_core_buffer_has_any_element_type(model):
    assert address_of(model, "*f64", Buffer("i1")) == ADDRESS


def test_lazily_conjugated_and_negated_tensors_are_refused(model):
    with pytest.raises(ValueError, match="resolve_conj"):
        address_of(model, "*c64", Torch("c8", lazy="conj"))
    for dtype in ("f4", "i4", "c8"):
        for shape, strides in [((), ()), ((1,), (2,)), ((4,), (2,)), ((4,), (1,)), ((2, 1), (2, 1))]:
            with pytest.raises(ValueError, match=r"^work\(\): argument 1 .*resolve_neg"):
                address_of(model, "strided *void", Torch(dtype, shape, strides, lazy="neg"))


@pytest.mark.parametrize("offset", [0, 4, 1 << 44])
def test_a_view_of_no_storage_is_refused_at_any_offset(model, offset):
    with pytest.raises(ValueError, match="elements but no memory"):
        address_of(model, "const *f32", Torch(address=4 * offset, offset=offset))


def test_a_view_must_end_within_its_storage(model):
    fitting = Torch("f4", (2, 3), (10, 2), offset=5, stored=80)
    assert (address_of(model, "strided *f32", fitting), fitting.questions) == (ADDRESS, 0)
    with pytest.raises(ValueError, match="needs 80 bytes of its storage, which has shrunk to 79"):
        address_of(model, "strided *f32", Torch("f4", (2, 3), (10, 2), offset=5, stored=79))


def test_a_tensor_with_a_table_of_its_own_may_be_read_only(model):
    class ReadOnly(Torch):
        __dlpack_c_exchange_api__ = exchange_table("torch")

    assert address_of(model, "const *f32", ReadOnly(readonly=True)) == ADDRESS
    with pytest.raises(ValueError, match="expected a writable array"):
        address_of(model, "*f32", ReadOnly(readonly=True))
    with pytest.raises(ValueError, match="resolve_neg"):
        address_of(model, "*f32", ReadOnly(lazy="neg"))


@pytest.mark.parametrize("keywords", [{}, {"stream": 70}, {"shared": 100_000}])
def test_a_launch_raises_the_version_of_each_tensor_that_it_may_write(model, keywords):
    kernel, tensors = model.kernel("*f32, const *f32, strided *void"), [Torch(), Torch(), Torch()]
    kernel(1, 1, *tensors, **keywords)
    assert [tensor._version for tensor in tensors] == [1, 0, 1]
    kernel(0, 1, *tensors, **keywords)
    with pytest.raises(TypeError):
        kernel(1, 1, *tensors[:2], 1.0, **keywords)
    model.failing["cuLaunchKernelEx"] = 1
    with pytest.raises(culean.CudaError):
        kernel(1, 1, *tensors, **keywords)
    assert [tensor._version for tensor in tensors] == [1, 0, 1]


@pytest.mark.parametrize(
    "change",
    [
        "del torch._C._dispatch_keys",
        "torch._C._dispatch_keys = lambda tensor: support._Keys(77)",
        "Torch.detach = lambda tensor: Torch()",
        "Torch.__dlpack_c_exchange_api__, Torch.__cuda_array_interface__ = None, property(Torch.interface)",
    ],
)
def test_the_rules_hold_for_a_torch_that_is_built_otherwise(change):
    code = f"""
        import fake, launch_support as support, pytest
        support.install_libraries(pytest.MonkeyPatch())
        import torch
        Torch, support.current_streams["torch"] = torch.Tensor, 80
        {change}
        with support.modelled(fake.load("driver")) as model:
            kernel, tensor = model.kernel("*f32"), Torch()
            kernel(1, 1, tensor)
            kernel(1, 1, 64)
            for wrong in (Torch(lazy="neg"), Torch(address=16, offset=4)):
                pytest.raises(ValueError, kernel, 1, 1, wrong)
            print(tensor._version, tensor.questions, model.launches[1].stream)
    """
    assert python(code).stdout == "1 1 80\n"


@pytest.mark.parametrize(
    "changes",
    [
        {"mask": 1},
        {"typestr": ">f4"},
        {"typestr": "f"},
        {"typestr": None},
        {"shape": 4},
        {"shape": ("4",)},
        {"strides": (4, 4)},
        {"data": None},
        {"data": (-4, False)},
        {"stream": "default"},
    ],
    ids=repr,
)
def test_an_interface_that_cannot_be_followed_is_refused(model, changes):
    with pytest.raises((TypeError, ValueError, OverflowError), match="argument 1"):
        address_of(model, "*f32", Interface(changes=changes))


@pytest.mark.parametrize("kind", [Capsule, ManagedExchange])
def test_copies_and_unknown_versions_are_refused(model, kind):
    for array in (kind(flags=2), kind(major=2)):
        with pytest.raises(BufferError):
            address_of(model, "*f32", array)


@pytest.mark.parametrize("kind", [Torch, Exchange, Cupy])
@pytest.mark.parametrize(("current", "expected"), [(80, 80), (0, LEGACY)])
def test_arrays_of_one_library_cost_one_launch_on_its_current_stream(model, kind, current, expected):
    current_streams[kind.__name__.lower()] = current
    model.kernel("*f32, const *f32, *void")(1, 1, kind(), kind(), kind())
    assert model.work == [f"launch on {expected}"]
    assert [call.name for call in model.calls] == ["cuLaunchKernelEx"]


def test_other_streams_are_waited_for_and_then_wait(model):
    current_streams.update(torch=80, cupy=90)
    model.kernel("*f32, " * 4 + "*f32")(1, 1, Torch(), Cupy(), Interface(stream=90), Interface(), Torch())
    assert model.work == ["80 waits for 90", "80 waits for 1", "launch on 80", "90 waits for 80", "1 waits for 80"]


def test_an_interface_that_names_its_stream_is_preferred_to_a_capsule(model):
    class Both(Interface, Capsule):
        pass

    model.kernel("*f32")(1, 1, Both(stream=90))
    assert model.work == ["launch on 90"]


@pytest.mark.parametrize("kind", [Capsule, OldCapsule])
def test_a_capsule_is_told_the_final_stream_and_the_host_waits_for_its_owner(model, kind):
    current_streams["torch"], array = 80, kind()
    model.kernel("*f32, *f32")(1, 1, array, Torch(address=64))
    assert (array.told, model.launches[0].numbers) == (80, [ADDRESS, 64])
    assert model.work == ["launch on 80", "the host waits for 80"]
    del current_streams["torch"], sys.modules["cupy.cuda"]
    model.kernel("*f32")(1, 1, array)
    assert array.told == LEGACY


def test_default_streams_are_told_apart_in_per_thread_mode():
    code = """
        import fake, launch_support as support
        with support.modelled(fake.load("driver")) as model:
            kernel, array = model.kernel("*f32"), support.Capsule()
            kernel(1, 1, array)
            kernel(1, 1, support.Exchange())
            print(array.told, [launch.stream for launch in model.launches])
    """
    assert python(code, CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM="1").stdout == "2 [0, 1]\n"


@pytest.mark.parametrize(
    ("streams", "captured", "work"),
    [
        ({}, [], ["launch on 1"]),
        ({"cupy": 90}, [], ["launch on 90"]),
        ({"torch": 80, "cupy": 80}, [], ["launch on 80"]),
        ({"torch": 80, "cupy": 90}, [], ["80 waits for 90", "launch on 80", "90 waits for 80"]),
        ({"torch": 80}, [], ["80 waits for 1", "launch on 80", "1 waits for 80"]),
        ({"torch": 0, "cupy": 90}, [], ["90 waits for 1", "launch on 90", "1 waits for 90"]),
        ({"torch": 80}, [80], ["launch on 80"]),
        ({"torch": 80, "cupy": 90}, [90], ["launch on 90"]),
    ],
)
@pytest.mark.parametrize("make", ["kernel", "program_kernel"])
def test_with_no_array_to_ask_it_follows_the_libraries(model, make, streams, captured, work):
    current_streams.update(streams)
    model.capturing.update(captured)
    getattr(model, make)("*f32, struct")(1, 1, ADDRESS, bytes(8))
    assert model.work == work


def test_only_libraries_that_are_in_use_count_and_none_is_imported(model, monkeypatch):
    kernel = model.kernel("")
    monkeypatch.delitem(sys.modules, "cupy.cuda")
    kernel(1, 1)
    current_streams.update(torch=80, cupy=90)
    kernel(1, 1)
    monkeypatch.setitem(sys.modules, "torch.cuda", None)
    kernel(1, 1)
    assert model.work == ["launch on 0", "launch on 80", "launch on 0"]
    assert "cupy.cuda" not in sys.modules


def test_a_cupy_that_cannot_start_is_not_in_use(model):
    current_streams.update(torch=80, cupy=RuntimeError("cudaErrorInsufficientDriver"))
    model.kernel("")(1, 1)
    assert model.work == ["launch on 80"]


def test_two_libraries_that_capture_apart_need_a_stream(model):
    current_streams.update(torch=80, cupy=90)
    model.capturing.update((80, 90))
    with pytest.raises(RuntimeError, match="pass stream="):
        model.kernel("")(1, 1)


def test_the_host_waits_for_a_library_in_another_context_than_a_bound_kernel(model):
    current_streams["cupy"], model.stream_contexts[90] = 90, PRIMARY
    model.kernel("")(1, 1)
    assert model.work == ["the host waits for 90", "launch on 0", "the host waits for 0"]


def test_takes_a_torch_stream(model):
    kernel = model.kernel("")
    kernel(1, 1, stream=TorchStream(7))
    kernel(1, 1, stream=TorchStream(0))
    with pytest.raises(TypeError, match="stream: expected a stream of a CUDA device"):
        kernel(1, 1, stream=TorchStream(7, device_type=0))
    assert model.work == ["launch on 107", f"launch on {LEGACY}"]


def test_a_managed_array_is_asked_for_its_stream_on_the_device_of_the_launch(model):
    current_streams["exchange"], capsule = 70, Capsule()
    del sys.modules["cupy.cuda"]
    model.program_kernel("*f32, *f32")(1, 1, Exchange(device=(13, 0)), 64)
    model.program_kernel("*f32, *f32")(1, 1, Capsule(device=(13, 0)), Exchange(device=(13, 0)))
    model.stack[0] = PRIMARY
    model.program_kernel("*f32, *f32")(1, 1, Exchange(device=(13, 0)), capsule)
    assert ([launch.stream for launch in model.launches], capsule.told) == ([70, 70, 70], 70)


def test_the_host_waits_on_both_sides_of_a_buffer(model):
    model.kernel("*f32")(1, 1, Buffer())
    assert model.work == ["the host waits for all", "launch on 1", "the host waits for 1"]


def test_a_given_stream_takes_over_the_ordering(model):
    current_streams.update(torch=80, cupy=90)
    array = Capsule()
    model.kernel("*f32, " * 4 + "*f32")(1, 1, Torch(), Cupy(), Interface(stream=90), array, Buffer(), stream=70)
    assert (model.work, array.told) == (["launch on 70"], 70)


@pytest.mark.parametrize(("captured", "other"), [(80, Cupy), (90, Cupy), (80, Buffer)])
def test_ordering_that_would_spoil_a_capture_is_refused(model, captured, other):
    current_streams.update(torch=80, cupy=90)
    model.capturing.add(captured)
    with pytest.raises(RuntimeError, match="pass stream="):
        model.kernel("*f32, *f32")(1, 1, Torch(), other())
    assert not model.work


@pytest.mark.parametrize("name", ["cuEventCreate", "cuEventRecord", "cuStreamWaitEvent", "cuStreamIsCapturing"])
def test_nothing_is_launched_or_left_behind_when_the_ordering_fails(model, name):
    model.failing[name] = 2
    with pytest.raises(culean.CudaError, match=name):
        model.kernel("*f32, *f32")(1, 1, Interface(stream=80), Interface(stream=90))
    assert (model.launches, model.events) == ([], {})


@every_kind
def test_launches_leak_nothing_whether_they_work_or_not(model, kind):
    kernel, array = model.kernel("*f32, struct, i128", 8, 3000, 16), kind(device=(2, DEVICE))
    wrong, large = kind("i4"), bytearray(3000)

    def state_after(count):
        for _ in range(count):
            kernel([1], (1,), array, large, 1 << 100)
            for arguments in [(wrong, large, 1), (array, large, 1 << 200), (array, large[1:], 1)]:
                with pytest.raises((TypeError, OverflowError, ValueError)):
                    kernel(1, 1, *arguments)
        for log in (model.calls, model.launches, model.work):
            log.clear()
        return live_blocks(), [sys.getrefcount(item) for item in (array, wrong, large, array.shape)]

    (blocks, references), (later_blocks, later_references) = state_after(10), state_after(1000)
    assert later_blocks - blocks < 500  # the test runner's own threads allocate meanwhile
    assert later_references == references
    if kind in (Exchange, ManagedExchange):
        assert array.exports == array.releases == 3 * 1010


def test_only_so_many_classes_are_kept(model):
    kernel, classes = model.kernel("*f32"), weakref.WeakSet()
    for index in range(300):
        cls = type("Passing", (Interface,), {})
        classes.add(cls)
        kernel(1, 1, cls(address=4 * index + 4))
    gc.collect()
    assert [launch.numbers[0] for launch in model.launches] == list(range(4, 1204, 4))
    assert len(classes) < 150

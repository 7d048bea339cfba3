"""Kernel on the fake driver: signatures, arguments by value, the configuration, threads and leaks."""

import ctypes
import gc
import math
import pickle
import re
import struct
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import culean
import numpy as np
import pytest
from cuda.bindings import driver
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from launch_support import ADDRESS, CONTEXT, DEVICE, FUNCTION, KERNEL, Interface, modelled
from support import live_blocks, python

NUMBERS = {f"{kind}{bits}": bits // 8 for kind in "iu" for bits in (8, 16, 32, 64)}
NUMBERS |= {"f16": 2, "bf16": 2, "f32": 4, "f64": 8, "c64": 8, "c128": 16, "bool": 1}
SIZES = NUMBERS | {"i128": 16, "u128": 16, "tensormap": 128, "struct": 24}
TARGETS = [*NUMBERS, "f8e4m3", "f8e5m2", "void"]


@pytest.fixture
def model(fake_driver):
    with modelled(fake_driver) as created:
        yield created


def passed(model, name, value):
    model.kernel(name, SIZES[name])(1, 1, value)
    return model.launches[-1].arguments[0]


def test_importing_the_bindings_loads_none_of_it():
    code = "import sys, cuda.bindings, culean; print([m for m in sys.modules if m.endswith(('_launch', '._compile'))])"
    assert python(code).stdout == "[]\n"
    assert {"Kernel", "compile"} <= set(dir(culean))
    assert not hasattr(culean, "kernel")


@pytest.mark.parametrize("handle", [FUNCTION, KERNEL, driver.CUfunction(FUNCTION), driver.CUkernel(KERNEL)])
def test_takes_a_function_or_a_kernel(model, handle):
    model.sizes = [4, 8]
    kernel = culean.Kernel(handle, " a :f32,const  * f32,")
    assert (kernel.name, kernel.function, kernel.device) == ("work", FUNCTION, DEVICE)
    assert repr(kernel) == "<Kernel work(a: f32, const *f32) on device 1>"


@pytest.mark.parametrize(
    ("handle", "signature", "error", "words"),
    [
        (FUNCTION, "f32", TypeError, "work has 2 parameters, but the signature has 1"),
        (FUNCTION, "f32, u64, u64", TypeError, "work has 2 parameters, but the signature has 3"),
        (FUNCTION, "f32, n: i32", TypeError, "parameter 2 of work has 8 bytes, but the signature's 'n: i32' has 4"),
        (FUNCTION, "f32, float", ValueError, "parameter 2 of the signature: expected a type .* got 'float'"),
        (FUNCTION, "f32 u64", ValueError, "expected a comma, got 'u64'"),
        (FUNCTION, "f32, void", ValueError, "void can only be pointed at"),
        (FUNCTION, b"f32, u64", TypeError, "must be str"),
        (driver.CUstream(FUNCTION), "f32, u64", TypeError, "expected a function or kernel handle"),
        (0, "f32, u64", ValueError, "null"),
        (5, "f32, u64", culean.CudaError, r"cuKernelGetFunction\(\): CUDA_ERROR_FAKE \(400\)"),
    ],
)
def test_refuses_a_signature_or_handle_that_does_not_fit(model, handle, signature, error, words):
    model.sizes = [4, 8]
    with pytest.raises(error, match=words):
        culean.Kernel(handle, signature)


def test_needs_a_current_context(model):
    model.stack[0] = 0
    with pytest.raises(RuntimeError, match="no CUDA context is current"):
        model.kernel("")


PARAMETER = rf"(\w+ : )?((const )?(strided )?\* ({'|'.join(TARGETS)})|{'|'.join(SIZES)})"
WORDS = st.sampled_from([*SIZES, *TARGETS, "x", *["const", "strided", "*", ",", ":"] * 4])
SPACES = st.sampled_from(["", " ", " ", " ", "\n\t"])
PIECES = st.lists(st.tuples(WORDS | st.text(st.characters(), max_size=2), SPACES).map("".join), max_size=6).map("".join)
VALID = st.from_regex(re.compile(PARAMETER, re.ASCII), fullmatch=True)


@seed(7)
@settings(max_examples=400, deadline=None, database=None)
@given(parts=st.lists(VALID | VALID | PIECES, max_size=4))
def test_the_parser_accepts_exactly_the_grammar(parts):
    import fake

    text = ",".join(parts)
    spaced = [" ".join(re.findall(r"\w+|\S", part)) for part in text.split(",")]
    spaced = spaced if spaced[-1] else spaced[:-1]
    with modelled(fake.load("driver")) as model:
        if all(re.fullmatch(PARAMETER, part) for part in spaced):
            model.sizes = [8 if "*" in part else SIZES[part.split()[-1]] for part in spaced]
            assert culean.Kernel(FUNCTION, text).signature == ", ".join(spaced).replace(" :", ":").replace("* ", "*")
        else:
            with pytest.raises(ValueError, match=r"^Kernel\(\): parameter \d+ of the signature: "):
                culean.Kernel(FUNCTION, text)


@pytest.mark.parametrize("name", [name for name in SIZES if name[0] in "iu"])
def test_integers_pass_over_their_whole_range_and_no_further(model, name):
    size, signed = SIZES[name], name[0] == "i"
    least, most = -(1 << 8 * size - 1) * signed, (1 << 8 * size - signed) - 1
    for value in (least, most, np.int8(5), True):
        assert passed(model, name, value) == int(value).to_bytes(size, "little", signed=signed)
    for value in (least - 1, most + 1, 10**5000):
        with pytest.raises(OverflowError, match=rf"^work\(\): argument 1 \({name}\): .* does not fit {name}"):
            passed(model, name, value)


class Triple(ctypes.Structure):
    _fields_ = (("a", ctypes.c_int), ("b", ctypes.c_double), ("c", ctypes.c_void_p))


TRIPLE = struct.pack("idP", 1, 2.5, 3)


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("f32", 0.1, struct.pack("f", 0.1)),
        ("f32", -math.inf, struct.pack("f", -math.inf)),
        ("f32", np.float32(1.5), struct.pack("f", 1.5)),
        ("f32", 3, struct.pack("f", 3)),
        ("f64", 0.1, struct.pack("d", 0.1)),
        ("f64", Fraction(1, 4), struct.pack("d", 0.25)),
        ("f16", 0.1, np.float16(0.1).tobytes()),
        ("bf16", -1.0, b"\x80\xbf"),
        ("bf16", 1 + 2**-8, b"\x80\x3f"),  # a tie goes to the even neighbour
        ("bf16", 1 + 3 * 2**-8, b"\x82\x3f"),
        ("bf16", 1 + 2**-8 + 2**-40, b"\x81\x3f"),  # rounding to a float first would make this a tie
        ("bf16", 1.6 * 2**-133, b"\x02\x00"),
        ("bf16", math.nan, b"\xc0\x7f"),
        ("c64", 1 - 2j, struct.pack("ff", 1, -2)),
        ("c64", np.complex64(1 - 2j), struct.pack("ff", 1, -2)),
        ("c128", 0.1, struct.pack("dd", 0.1, 0)),
        ("bool", True, b"\1"),
        ("bool", np.True_, b"\1"),
        ("bool", 0, b"\0"),
        ("u64", driver.CUtexObject(9), struct.pack("Q", 9)),
        ("struct", Triple(1, 2.5, 3), TRIPLE),
        ("struct", np.frombuffer(TRIPLE, np.dtype("i4,f8,u8", align=True))[0], TRIPLE),
        ("tensormap", driver.CUtensorMap.from_buffer(bytearray(range(128))), bytes(range(128))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_values_arrive_as_c_would_pass_them(model, name, value, expected):
    assert passed(model, name, value) == expected


@pytest.mark.parametrize(
    ("error", "cases"),
    [
        (TypeError, [("i32", 1.0), ("i32", None), ("i32", np.array(1)), ("u64", driver.CUstream(1)), ("i128", 1.0)]),
        (TypeError, [("f32", "1"), ("f32", 1j), ("f32", np.ones(1)), ("c64", "1"), ("bool", 1.0), ("struct", 1)]),
        (OverflowError, [("f32", 1e39), ("f16", 65520.0), ("bf16", 3.4e38), ("c64", 1e39j), ("f64", 10**400)]),
        (OverflowError, [("bool", 2)]),
        (ValueError, [("struct", bytes(23)), ("struct", bytes(25)), ("tensormap", Triple())]),
    ],
)
def test_values_that_would_change_are_refused(model, error, cases):
    for name, value in cases:
        with pytest.raises(error, match=rf"argument 1 \({name}\)"):
            passed(model, name, value)
    assert not model.launches


def test_arguments_larger_than_the_stack_block_arrive_whole(model):
    large = bytes(range(251)) * 120
    model.kernel("u8, struct, " + "i64, " * 300, 1, len(large), *[8] * 300)(1, 1, 7, large, *range(300))
    assert model.launches[0].arguments[1] == large
    assert model.launches[0].numbers[2:] == list(range(300))


class Stream:
    def __init__(self, answer):
        self.__cuda_stream__ = lambda: answer


@pytest.mark.parametrize("stream", [80, np.uint64(80), driver.CUstream(80), Stream((0, 80))])
def test_a_plain_launch_is_one_driver_call(model, stream):
    model.kernel("u64")((2, 3), [4, np.int64(5), 6], 7, stream=stream, shared=48128)
    (launch,) = model.launches
    assert (launch.shape, launch.shared, launch.stream, launch.numbers) == ([2, 3, 1, 4, 5, 6], 48128, 80, [7])
    assert not launch.attributes
    assert [call.name for call in model.calls] == ["cuLaunchKernelEx"]


@pytest.mark.parametrize(
    ("arguments", "keywords", "error", "words"),
    [
        ((1, 1), {}, TypeError, "a grid, a block and 1 arguments by position, got 2"),
        ((1, 1, 1, 1), {}, TypeError, "got 4 values"),
        ((2.0, 1, 1), {}, TypeError, "grid: expected an int, got float"),
        ((1 << 32, 1, 1), {}, OverflowError, "grid"),
        ((1, (1, -1), 1), {}, OverflowError, "block"),
        ((1, (1, 1, 1, 1), 1), {}, ValueError, "block: expected 1 to 3 sizes"),
        ((1, 1, 1), {"streams": 1}, TypeError, "unexpected keyword"),
        ((1, 1, 1), {"stream": driver.CUevent(1)}, TypeError, "stream: expected a stream"),
        ((1, 1, 1), {"stream": Stream((1, 80))}, TypeError, r"expected \(0, address\)"),
        ((1, 1, 1), {"stream": -1}, OverflowError, "stream"),
        ((1, 1, 1), {"cluster": 0}, ValueError, "cluster"),
        ((1, 1, 1), {"cooperative": "no"}, TypeError, "cooperative: expected a bool"),
        ((1, 1, 1), {"shared": 231425}, ValueError, "the device has 231424 bytes"),
    ],
)
def test_a_bad_configuration_launches_nothing(model, arguments, keywords, error, words):
    with pytest.raises(error, match=words):
        model.kernel("u64")(*arguments, **keywords)
    assert not model.launches


def test_an_empty_grid_launches_nothing(model):
    model.kernel("")((4, 0), 32)
    assert not model.calls


def test_cluster_cooperative_and_programmatic_launches_set_their_attributes(model):
    model.kernel("u64")(8, 32, 7, cluster=(2, 4), cooperative=True, programmatic=True, stream=80, shared=16)
    (launch,), ids = model.launches, driver.CUlaunchAttributeID
    assert (launch.shape, launch.shared, launch.stream, launch.numbers) == ([8, 1, 1, 32, 1, 1], 16, 80, [7])
    assert {key: value[: 3 if value[0] == 2 else 1] for key, value in launch.attributes.items()} == {
        ids.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION: (2, 4, 1),
        ids.CU_LAUNCH_ATTRIBUTE_COOPERATIVE: (1,),
        ids.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION: (1,),
    }
    assert not model.attributes


def test_limits_are_raised_once_when_a_launch_needs_it(model):
    kernel, names = model.kernel(""), driver.CUfunction_attribute
    kernel(16, 1, shared=48129, cluster=16)
    assert model.attributes == {
        names.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: 232448 - 1024,
        names.CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED: 1,
    }
    model.calls.clear()
    kernel(16, 1, shared=200000, cluster=16)
    assert [call.name for call in model.calls] == ["cuLaunchKernelEx"]


@pytest.mark.parametrize("current", [0, CONTEXT + 1])
def test_launches_in_its_own_context_and_leaves_the_threads(model, current):
    kernel = model.kernel("")
    model.stack[0] = current
    kernel(1, 1)
    assert (model.work, model.stack) == (["launch on 0"], [current])


@pytest.mark.parametrize(
    ("grid", "block", "keywords", "facts", "words"),
    [
        (1, 2048, {}, {}, "block: the device takes at most 1024 threads, got 2048 as (2048, 1, 1)"),
        (1, (64, 32), {}, {}, "block: the device takes at most 1024 threads, got 2048 as (64, 32, 1)"),
        (1, (1, 1, 65), {}, {}, "block: the device takes 1 to 64 along z, got (1, 1, 65)"),
        (1, (4, 0), {}, {}, "block: the device takes 1 to 1024 along y, got (4, 0, 1)"),
        ((1, 65536), 1, {}, {}, "grid: the device takes 1 to 65535 along y, got (1, 65536, 1)"),
        (1 << 31, 1, {}, {}, "grid: the device takes 1 to 2147483647 along x, got (2147483648, 1, 1)"),
        (1, 256, {}, {0: 128}, "block: the kernel's __launch_bounds__ allow at most 128 threads, got 256"),
        (1, 512, {}, {0: 384, 4: 130}, "block: the kernel's 130 registers for each thread, and any"),
        (1, 1, {"shared": 2000}, {8: 1000}, "shared: the function's limit has been set to 1000 bytes, got 2000"),
        (3, 1, {"cluster": 2}, {}, "grid: expected a multiple of the cluster (2, 1, 1), got (3, 1, 1)"),
        (3, 1, {}, {11: 2, 12: 1, 13: 1}, "grid: expected a multiple of the cluster (2, 1, 1), got (3, 1, 1)"),
        (4, 1, {"cluster": 4}, {11: 2, 12: 1, 13: 1}, "cluster: the kernel's __cluster_dims__ are (2, 1, 1), got (4,"),
        (32, 1, {"cluster": 32}, {}, "cluster: the device takes at most 16 of these blocks, got 32"),
        (265, 1, {"cooperative": True}, {}, "grid: the device holds at most 264 of these blocks at once"),
        (264, 1024, {"cooperative": True}, {}, "cuLaunchKernelEx(): CUDA_ERROR_FAKE (1)"),
    ],
)
def test_a_refused_launch_names_the_limit_that_it_broke(model, grid, block, keywords, facts, words):
    kernel = model.kernel("")
    model.function_facts |= facts
    model.failing["cuLaunchKernelEx"] = 1
    with pytest.raises(culean.CudaError, match=re.escape(f"work(): {words}")) as caught:
        kernel(grid, block, **keywords)
    assert caught.value.status == 1


@pytest.mark.parametrize("name", ["cuDeviceGetAttribute", "cuFuncGetAttribute", "cuKernelGetFunction"])
def test_a_failure_to_explain_a_refusal_does_not_hide_it(model, name):
    kernel = model.program_kernel("")
    model.failing |= {"cuLaunchKernelEx": 1, name: 999}
    with pytest.raises(culean.CudaError, match=r"cuLaunchKernelEx\(\): CUDA_ERROR_FAKE \(1\)"):
        kernel(1, 1)


def test_a_failed_launch_raises_the_status(model):
    model.failing["cuLaunchKernelEx"] = 701
    with pytest.raises(culean.CudaError, match=r"^work\(\): cuLaunchKernelEx\(\): CUDA_ERROR_FAKE \(701\)$") as caught:
        model.kernel("")(1, 1)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.status, str(copy)) == (driver.CUresult.CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, str(caught.value))


def test_sixteen_threads_share_a_kernel(model):
    kernel, start = model.kernel("u64, *f32, i64"), threading.Barrier(16)

    def work(thread):
        cls = type("Own", (Interface,), {})
        start.wait()
        for turn in range(25):
            kernel(thread + 1, 1, thread, cls(address=ADDRESS + 4 * thread), turn, shared=50000 + thread)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, range(16)))
    seen = sorted((launch.shape[0], launch.shared, *launch.numbers) for launch in model.launches)
    assert seen == [(t + 1, 50000 + t, t, ADDRESS + 4 * t, turn) for t in range(16) for turn in range(25)]


def test_keeps_its_owner_for_as_long_as_it_lives_even_in_a_cycle(model):
    owner = Stream(None)
    kernel = owner.kernel = culean.Kernel(FUNCTION, "", owner=owner)
    watched = weakref.ref(owner)
    del owner
    gc.collect()
    assert watched()
    del kernel
    gc.collect()
    assert not watched()


def test_making_kernels_leaks_nothing_whether_it_works_or_not(model):
    model.sizes = [4, 8]

    def blocks_after(count):
        for _ in range(count):
            assert culean.Kernel(FUNCTION, "a: f32, b: *f32").signature
            for signature in ("a: f32, b: oops", "a: f32", "a: f32, b: f32"):
                with pytest.raises((TypeError, ValueError)):
                    culean.Kernel(FUNCTION, signature)
        model.calls.clear()
        return live_blocks()

    before = blocks_after(10)
    assert blocks_after(1000) - before < 500


IN_A_NEW_PROCESS = """
import fake, launch_support
with launch_support.modelled(fake.load("driver")) as model:
    import culean
    from cuda.bindings import driver
    model.sizes = [8]
    kernel = culean.Kernel(driver.CUkernel(launch_support.KERNEL), "*f32")
    kernel(3, 32, driver.CUdeviceptr(4096), stream=driver.CUstream(80))
    print(model.work, model.launches[0].numbers)
"""


def test_takes_the_handles_of_nvidias_package():
    assert python(IN_A_NEW_PROCESS, side="reference").stdout == "['launch on 80'] [4096]\n"


def test_launches_are_traced():
    assert re.search(r"work\(3, 32, <CUdeviceptr 0x1000>, stream=", python(IN_A_NEW_PROCESS, CULEAN_TRACE="1").stderr)


def test_the_trace_shows_each_array_and_the_stream_that_was_chosen():
    code = """
        import fake, pytest
        from launch_support import *
        install_libraries(pytest.MonkeyPatch())
        current_streams["exchange"] = current_streams["cupy"] = 0x50
        with modelled(fake.load("driver")) as model:
            kernel = model.kernel("const *void, u64, *i32, *void, *f32")
            kernel(1, 2, Exchange("f2", (2, 3)), 7, FlaggedCupy("i4", (5,)), Interface("u1", (), stream=0x50), None)
            pytest.raises(TypeError, kernel, 1, 2, None, 7, Exchange("f4"), None, None)
    """
    lines = [line for line in python(code, CULEAN_TRACE="1").stderr.splitlines() if " work(" in line]
    at = f"at {ADDRESS:#x}>"
    arrays = f"<Exchange f16[2, 3] {at}, 7, <FlaggedCupy i32[5] {at}, <Interface u8[] {at}, None"
    assert f"work(1, 2, {arrays}) on stream 0x50 -> None" in lines[0]
    assert f"<Exchange f32[4] {at}, None, None) -> raised TypeError" in lines[1]

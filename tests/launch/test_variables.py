"""A program's variables, and what a kernel tells about itself, on the fake driver."""

import ctypes

import culean
import numpy
import pytest
from launch_support import ADDRESS, Exchange, Torch, current_streams, install_libraries, modelled

SOURCE = 'namespace a { __constant__ int table[4]; } extern "C" __global__ void work(int *x) { *x = a::table[*x]; }'


@pytest.fixture
def model(fake_driver, monkeypatch):
    install_libraries(monkeypatch)
    with modelled(fake_driver) as created:
        created.sizes = [8]
        yield created


@pytest.fixture
def program(model):
    return culean.compile(SOURCE)


def test_host_arrays_go_to_the_librarys_stream_and_the_call_waits(model, program):
    current_streams["torch"] = current_streams["cupy"] = 80
    program.write("a::table", numpy.arange(4, dtype="i4"))
    assert model.work == ["copy 16 bytes on 80", "the host waits for 80"]
    out = numpy.zeros((2, 2), "i4")
    assert program.read("a::table", out) is out
    assert (out.tolist(), program.read("a::table", stream=70)) == ([[0, 1], [2, 3]], out.tobytes())
    assert model.work[-2:] == ["copy 16 bytes on 70", "the host waits for 70"]


def test_arrays_on_the_gpu_go_to_their_own_stream_and_torch_learns_of_the_write(model, program):
    current_streams["exchange"], current_streams["torch"] = 90, 80
    variable, tensor = ctypes.addressof(model.variable), Torch("i4")
    program.write("a::table", Exchange("i2", (8,), readonly=True))
    assert (model.work, model.copied) == (["copy 16 bytes on 90"], (variable, ADDRESS))
    program.read("a::table", tensor)
    assert (model.work[1:], model.copied, tensor._version) == (["copy 16 bytes on 80"], (ADDRESS, variable), 1)


@pytest.mark.parametrize(
    ("method", "array", "error", "message"),
    [
        ("write", bytes(15), ValueError, "the variable has 16 bytes, but the array has 15"),
        ("read", numpy.zeros(4), ValueError, "the variable has 16 bytes, but the array has 32"),
        ("write", Exchange("i4", (5,)), ValueError, "the variable has 16 bytes, but the array has 20"),
        ("read", bytes(16), ValueError, "expected a writable array"),
        ("read", Exchange(readonly=True), ValueError, "expected a writable array"),
        ("write", numpy.zeros(8, "i4")[::2], ValueError, "contiguous"),
        ("read", numpy.array([None, None]), ValueError, "plain data"),
        ("write", ADDRESS, TypeError, "whose size can be checked"),
        ("write", None, TypeError, "whose size can be checked"),
        ("write", [1, 2, 3, 4], TypeError, "got list"),
    ],
)
def test_a_wrong_array_is_refused(model, program, method, array, error, message):
    with pytest.raises(error, match=rf"^{method}\('a::table'\): .*{message}"):
        getattr(program, method)("a::table", array)
    assert model.work == []


def test_a_missing_variable_and_a_capture_are_named(model, program):
    with pytest.raises(LookupError, match=r"no variable 'table'. It has \['a::table'\]"):
        program.read("table")
    model.capturing.add(80)
    with pytest.raises(RuntimeError, match="being captured"):
        program.read("a::table", stream=80)


def test_a_kernel_tells_what_it_uses(model, program):
    kernel, model.function_facts[3] = program.kernel("work"), 24
    assert (kernel.registers, kernel.shared, kernel.local, kernel.max_threads) == (32, 1024, 24, 1024)
    assert (kernel.occupancy(256), model.kernel_attributes) == (2, {})
    assert (kernel.occupancy(threads=256, shared=100_000), model.kernel_attributes) == (2, {(1, 8): 231424})
    with pytest.raises(ValueError, match="at least 1 thread"):
        kernel.occupancy(0)

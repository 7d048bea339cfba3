"""_v2.nvrtc on the real compiler, and the destruction of programs in both dialects."""

import pickle

import pytest
from cuda.bindings import nvrtc as legacy
from cuda.bindings._v2 import nvrtc
from support import ok

SOURCE = b'#include "scale.h"\ntemplate <class T> __global__ void scale(T *x) { *x *= SCALE; }'


@pytest.fixture
def program():
    created = nvrtc.create_program(SOURCE, b"scale.cu", [b"#define SCALE 3"], [b"scale.h"])
    yield created
    nvrtc.destroy_program(created)


def test_a_program_compiles_to_ptx_and_cubin(program):
    nvrtc.add_name_expression(program, "scale<int>")
    assert nvrtc.compile_program(program, [b"-arch=sm_90"]) is None
    assert nvrtc.get_lowered_name(program, "scale<int>") == b"_Z5scaleIiEvPT_"
    ptx, cubin = nvrtc.get_ptx(program), nvrtc.get_cubin(program)
    assert b".entry _Z5scaleIiEvPT_" in ptx
    assert cubin.startswith(b"\x7fELF")
    assert (len(ptx), len(cubin)) == (nvrtc.get_ptx_size(program), nvrtc.get_cubin_size(program))
    assert nvrtc.get_pch_create_status(program) == nvrtc.Result.ERROR_NO_PCH_CREATE_ATTEMPTED


def test_an_output_that_was_not_asked_for_is_empty(program):
    nvrtc.compile_program(program)
    for read in (nvrtc.get_cubin, nvrtc.get_ltoir, nvrtc.get_optix_ir, nvrtc.get_tile_ir):
        assert read(program) == b""


def test_the_architectures_are_sorted_ints():
    architectures = list(nvrtc.get_supported_archs())
    assert architectures == sorted(architectures)
    assert 90 in architectures
    assert len(architectures) == nvrtc.get_num_supported_archs()
    assert nvrtc.get_error_string(6) == "NVRTC_ERROR_COMPILATION"


def test_a_failed_compilation_carries_the_log():
    program = nvrtc.create_program("__global__ void f() { missing(); }", "broken.cu")
    with pytest.raises(nvrtc.CompilationError, match=r"^compile_program\(\): NVRTC_ERROR_COMPILATION \(6\)") as caught:
        nvrtc.compile_program(program)
    nvrtc.destroy_program(program)
    message = str(pickle.loads(pickle.dumps(caught.value)))
    assert 'broken.cu(1): error: identifier "missing" is undefined' in message


def test_a_wrong_option_is_named(program):
    with pytest.raises(nvrtc.InvalidOptionError, match="--no-such-option"):
        nvrtc.compile_program(program, ["--no-such-option"])


def test_a_failed_installation_says_why(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(nvrtc.NvrtcError) as caught:
        nvrtc.install_bundled_headers(tmp_path / "file/folder", 0)
    assert str(tmp_path / "file") in str(caught.value).partition("\n")[2]


def test_a_null_program_raises_and_none_is_refused():
    with pytest.raises(nvrtc.InvalidProgramError):
        nvrtc.compile_program(0)
    with pytest.raises(TypeError, match="'prog'"):
        nvrtc.compile_program(None)


@pytest.mark.parametrize(("headers", "names"), [([b"a"], None), ([b"a"], [b"a.h", b"b.h"]), (None, [b"a.h"])])
def test_every_header_needs_one_name(headers, names):
    with pytest.raises(ValueError, match="'headers'"):
        nvrtc.create_program(b"", b"a.cu", headers, names)


DESTROYERS = [nvrtc.destroy_program, lambda number: ok(legacy.nvrtcDestroyProgram(number))]
DESTROYERS += [lambda number: ok(legacy.nvrtcDestroyProgram(legacy.nvrtcProgram(number)))]


@pytest.mark.parametrize("second", DESTROYERS)
@pytest.mark.parametrize("first", DESTROYERS)
def test_a_program_is_destroyed_once(first, second):
    number = int(ok(legacy.nvrtcCreateProgram(b"", b"a.cu", 0, [], [])))
    first(number)
    with pytest.raises(ValueError, match="destroyed already"):
        second(number)


def test_the_address_of_a_handles_cell_still_destroys_and_zeroes_it():
    handle = ok(legacy.nvrtcCreateProgram(b"", b"a.cu", 0, [], []))
    ok(legacy.nvrtcDestroyProgram(handle.getPtr()))
    assert int(handle) == 0
    assert legacy.nvrtcDestroyProgram(handle) == (legacy.nvrtcResult.NVRTC_ERROR_INVALID_PROGRAM,)

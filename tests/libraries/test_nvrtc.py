"""Against the real NVRTC."""

import ctypes

import pytest
from cuda.bindings import nvrtc
from support import compile_cubin, ok

SOURCE = 'extern "C" __global__ void k(int *p) {\n  *p = 1; // café\n}\n'


@pytest.fixture
def program():
    created = ok(nvrtc.nvrtcCreateProgram(SOURCE, "k.cu", 0, [], []))
    yield created
    ok(nvrtc.nvrtcDestroyProgram(created))
    assert int(created) == 0


@pytest.mark.parametrize(
    ("output", "option"), [("PTX", "-arch=compute_80"), ("CUBIN", "-arch=sm_80"), ("LTOIR", "-dlto")]
)
def test_a_getter_fills_a_whole_buffer_and_refuses_a_short_one(program, output, option):
    ok(nvrtc.nvrtcCompileProgram(program, 1, [option]))
    size, get = ok(getattr(nvrtc, f"nvrtcGet{output}Size")(program)), getattr(nvrtc, f"nvrtcGet{output}")
    as_bytes, as_bytearray, short = b" " * size, bytearray(size), bytearray(size - 1)
    ok(get(program, as_bytes))
    ok(get(int(program), as_bytearray))
    assert as_bytes == as_bytearray != bytearray(size)
    with pytest.raises(ValueError, match=f"at least {size} bytes"):
        get(program, short)
    assert not any(short)


def test_an_empty_log_leaves_the_shared_one_byte_objects_alone(program):
    ok(nvrtc.nvrtcCompileProgram(program, 0, None))
    size = ok(nvrtc.nvrtcGetProgramLogSize(program))
    shared = b"  "[:size]
    assert shared is b" !"[:size]
    ok(nvrtc.nvrtcGetProgramLog(program, shared))
    assert (size, shared[0]) == (1, 32)


def test_text_after_a_nul_is_refused_and_padding_is_not(program):
    with pytest.raises(ValueError, match="argument 'options': item 0: expected text without a NUL"):
        nvrtc.nvrtcCompileProgram(program, 1, [b"-DA=1\0-DB=2"])
    with pytest.raises(ValueError, match="argument 'src'"):
        nvrtc.nvrtcCreateProgram("int a;\0int b;", None, 0, [], [])
    ok(nvrtc.nvrtcCompileProgram(program, 1, [b"-DA=1\0  \0"]))


@pytest.mark.parametrize("options", ["-G", b"-G"])
def test_one_string_is_not_a_list_of_options(program, options):
    with pytest.raises(TypeError, match="expected a sequence"):
        nvrtc.nvrtcCompileProgram(program, 1, options)


@pytest.mark.parametrize(
    "source", [SOURCE.encode(), "\ufeff" + SOURCE, SOURCE.replace("\n", "\r\n"), SOURCE.encode("latin-1")]
)
def test_source_as_editors_save_it_compiles_to_the_same_code(source):
    assert compile_cubin(source, "sm_80") == compile_cubin(SOURCE, "sm_80")


def test_headers_and_name_expressions_work():
    program = ok(
        nvrtc.nvrtcCreateProgram(
            '#include "é h.h"', None, 1, ["\ufefftemplate <int> __global__ void f() {}"], ["é h.h"]
        )
    )
    ok(nvrtc.nvrtcAddNameExpression(program, "f<3>"))
    ok(nvrtc.nvrtcCompileProgram(program, 0, []))
    assert ok(nvrtc.nvrtcGetLoweredName(program, b"f<3>")) == b"_Z1fILi3EEvv"
    ok(nvrtc.nvrtcDestroyProgram(program))


FlowCallback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
CANCEL = FlowCallback(lambda payload, _: payload)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ctypes.cast(CANCEL, ctypes.c_void_p).value,
        lambda: FlowCallback(lambda payload, _: payload),
        lambda: lambda payload, _: payload,
    ],
)
def test_a_flow_callback_in_any_form_cancels_the_compilation(program, make):
    ok(nvrtc.nvrtcSetFlowCallback(program, make(), 1))
    assert nvrtc.nvrtcCompileProgram(program, 0, []) == (nvrtc.nvrtcResult.NVRTC_ERROR_CANCELLED,)

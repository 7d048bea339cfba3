"""Relocatable code and link-time optimisation, through the real nvJitLink."""

import culean
import pytest
import toolchain
from support import compile_cubin

MAIN = '__device__ int twice(int); enum E : short {}; extern "C" __global__ void f(int *x, E) { *x = twice(*x); }'
OTHER = '__device__ int twice(int x) { return 2 * x; } extern "C" __global__ void g(float) {}'
NESTED = "__global__ void child(int *x) { ++*x; } __global__ void parent(int *x) { child<<<2, 3>>>(x); }"


@pytest.mark.parametrize("options", [[], ["-rdc=true"], ["-dlto"], ["-dlto", "--fmad=false", "-lineinfo"]], ids=str)
def test_sources_link_and_keep_their_types(options):
    program = culean.compile(MAIN, arch="sm_90", options=options, link=[OTHER])
    assert (program.signature("f"), program.signature("g")) == ("*i32, i16", "f32")
    assert (b".text._Z5twicei" in program.cubin) == ("-dlto" not in options)


def test_prebuilt_code_links_as_bytes_or_a_path(tmp_path):
    (path := tmp_path / "other.cubin").write_bytes(compile_cubin(OTHER, "sm_90", "-rdc=true"))
    for item in path, str(path), path.read_bytes():
        assert b".text._Z5twicei" in culean.compile(MAIN, arch="sm_90", link=[item]).cubin
    ltoir = toolchain.ltoir_of_source(OTHER, 90)
    assert culean.compile(MAIN, arch="sm_90", options=["-dlto"], link=[ltoir]).signature("f") == "*i32, i16"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match=r"other\.cubin.*cut short"):
        culean.compile(MAIN, arch="sm_90", link=[path])


@pytest.mark.parametrize("option", ["-rdc=true", "-dlto"])
def test_a_launch_from_the_device_links(option):
    assert culean.compile(NESTED, arch="sm_90", options=[option]).signature("parent") == "*i32"


def test_the_error_names_what_is_missing():
    with pytest.raises(culean.CompileError, match=r"(?s)did not link.*twice") as caught:
        culean.compile(MAIN, arch="sm_90", options=["-rdc=true"])
    assert "twice" in caught.value.log

"""Prebuilt code, and sources as files."""

import codecs
import pickle
import random

import culean
import pytest
import toolchain
from cuda.bindings import nvfatbin
from cuda.bindings._v2 import nvrtc
from launch_support import modelled

SOURCE = """
namespace ops { __constant__ float table[4]; __global__ void scale(const float2 *x, short *y) { *y = x->x * *table; } }
extern "C" __global__ void work(int *x) { __shared__ int room[9000]; room[*x] = 1; *x = room[1]; }
"""


@pytest.fixture(scope="module")
def files():
    cubin, program = culean.compile(SOURCE, arch="sm_90").cubin, nvrtc.create_program(SOURCE, "a.cu")
    nvrtc.compile_program(program, ["-arch=compute_90"])
    ptx = nvrtc.get_ptx(program)
    nvrtc.destroy_program(program)
    return {"cubin": cubin, "ptx": ptx, "fatbin": toolchain.pack(nvfatbin.add_cubin, cubin, "90", "a")}


@pytest.mark.parametrize("kind", ["cubin", "ptx"])
def test_a_cpp_kernel_has_the_types_of_its_symbol_and_needs_no_driver(files, kind, tmp_path, fake_driver):
    (path := tmp_path / "é code").write_bytes(data := files[kind])
    with fake_driver.answering() as calls:
        programs = list(map(culean.load, [data, bytearray(data), memoryview(data), path, str(path)]))
        programs.append(pickle.loads(pickle.dumps(programs[0])))
        assert {program.signature("ops::scale") for program in programs} == {"const *f32 aligned 8, *i16"}
    assert calls == []
    with pytest.raises(LookupError, match="types of 'work' are not known"):
        programs[0].kernel("work")
    with modelled(fake_driver) as model:
        model.sizes = [8]
        assert programs[0].kernel("work", "*i32").signature == "*i32"
        assert len(programs[0].read("ops::table")) == 16


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90a", "sm_100", "sm_120"])
@pytest.mark.parametrize("options", [[], ["-G"], ["-rdc=true"]], ids=str)
def test_whole_code_of_each_generation_is_taken(architecture, options):
    source = SOURCE + "__device__ char large[1 << 20]; __global__ void use(char *p) { *p = large[*p]; }"
    assert culean.load(culean.compile(source, arch=architecture, options=options).cubin).signature("use") == "*void"


def test_ptx_may_be_text_as_editors_save_it(files):
    text = files["ptx"].rstrip(b"\0").decode()
    for saved in text, f"\ufeff// é\n{text}".replace("\n", "\r\n").encode():
        assert culean.load(saved).cubin.rstrip(b"\0").isascii()


@pytest.mark.parametrize("kind", ["cubin", "fatbin"])
def test_a_file_that_is_cut_anywhere_is_refused(files, kind):
    culean.load(data := files[kind])
    for size in range(0, len(data), 7):
        with pytest.raises(ValueError, match=r"^load\(\): the code: it is "):
            culean.load(data[:size])


def test_ptx_that_ends_inside_a_kernel_is_refused(files):
    with pytest.raises(ValueError, match="PTX that is cut short"):
        culean.load(files["ptx"].rpartition(b"ret;")[0])


@pytest.mark.parametrize("kind", ["cubin", "fatbin"])
def test_damage_is_a_value_error_or_goes_unseen(files, kind):
    chance, refused = random.Random(0), 0
    for _ in range(3000):
        data = bytearray(files[kind])
        for _ in range(3):
            data[chance.choice([chance.randrange(160), -chance.randrange(2000)])] = chance.choice([0, 1, 127, 255])
        try:
            culean.load(data)
        except ValueError:
            refused += 1
    assert refused > 500


def test_a_foreign_file_is_named(tmp_path):
    for data, words in [
        (open(culean._engine.fill.__self__.__file__, "rb").read(), "not one of device code"),  # noqa: SIM115
        (SOURCE.encode(), "For CUDA C\\+\\+, use compile"),
        (".version 8.0".encode("utf-16"), "UTF-16"),
    ]:
        (tmp_path / "a.cubin").write_bytes(data)
        with pytest.raises(ValueError, match=f"a.cubin': it is .*{words}"):
            culean.load(tmp_path / "a.cubin")
    with pytest.raises(FileNotFoundError):
        culean.load("absent.cubin")
    with pytest.raises(TypeError, match="expected bytes or a path"):
        culean.load(5)


@pytest.mark.parametrize(
    "save",
    [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"), lambda text: text.encode("cp1252")],
)
def test_a_source_may_be_a_file_with_headers_beside_it_and_given(tmp_path, save):
    (folder := tmp_path / "é folder").mkdir()
    (folder / "a.cu").write_bytes(
        save('// é\n#include "b.h"\n#include <c.h>\n#include "d.h"\n__global__ void f(B, C, D) {}')
    )
    (folder / "b.h").write_bytes(save("// é\ntypedef short B;\n").removeprefix(codecs.BOM_UTF8))
    (tmp_path / "elsewhere").write_bytes(save("// é\ntypedef bool D;\n"))
    headers = {"c.h": "typedef float C;", "d.h": tmp_path / "elsewhere"}
    for path in folder / "a.cu", str(folder / "a.cu"):
        assert culean.compile(path, arch="sm_90", headers=headers).signature("f") == "i16, f32, bool"


def test_a_source_file_is_named_in_what_is_wrong_with_it(tmp_path):
    (path := tmp_path / "a.cu").write_text("__global__ void f() { missing; }")
    with pytest.raises(culean.CompileError, match=r"a\.cu\(1\): error"):
        culean.compile(path, arch="sm_90")
    path.write_text("typedef int T;", "utf-8-sig")
    with pytest.raises(culean.CompileError, match="no byte order mark in a header"):
        culean.compile(f'#include "{path}"', arch="sm_90")
    path.write_text("__global__ void f() {}", "utf-16")
    with pytest.raises(ValueError, match=r"a\.cu': it is not text in UTF-8"):
        culean.compile(path, arch="sm_90")
    with pytest.raises(FileNotFoundError):
        culean.compile("absent.cu", arch="sm_90")


@pytest.mark.parametrize(
    "keywords", [{"arch": "90"}, {"arch": "sm_90 -G"}, {"arch": "sm_90", "options": ["-arch=sm_80"]}]
)
def test_the_architecture_is_given_once_and_by_its_name(keywords):
    with pytest.raises(ValueError, match="arch: expected"):
        culean.compile("", **keywords)


def test_hoppers_own_instructions_need_its_own_architecture():
    source = '__global__ void f() { asm volatile("wgmma.fence.sync.aligned;"); }'
    assert culean.compile(source, arch="sm_90a").signature("f") == ""
    with pytest.raises(culean.CompileError, match="wgmma"):
        culean.compile(source, arch="sm_90")

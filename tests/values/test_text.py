"""Text as people have it: byte order marks, CRLF, other encodings, and names and paths with spaces and accents."""

import codecs
import ctypes
import os
import shutil

import culean
import fake
import pytest
from cuda.bindings import driver, nvrtc, runtime
from cuda.bindings._v2 import driver as raising_driver
from cuda.bindings._v2 import nvrtc as raising_nvrtc
from cuda.bindings._v2 import runtime as raising_runtime
from environments import BOOTSTRAP, SITE, Environment
from launch_support import modelled
from support import compile_cubin, ok, python
from toolchain import PTX

SOURCE = '// café\n#define TWICE(x) \\\n    (2 * (x))\nextern "C" __global__ void f(int *out) { *out = TWICE(21); }\n'
SAVED = {
    "mark": "\ufeff" + SOURCE,
    "mark and CRLF": "\ufeff" + SOURCE.replace("\n", "\r\n"),
    "no last newline": SOURCE.rstrip(),
    "Latin-1, read with surrogate escapes": SOURCE.encode("latin-1").decode(errors="surrogateescape"),
}
NAMES = ["a b", "ядро 核 é", "caf\udce9"]
ARCHITECTURE = "--gpu-architecture=sm_80"


@pytest.fixture
def any_driver(fake_driver):
    with modelled(fake_driver) as model:
        vars(model).update(dict.fromkeys(("cuInit", "cuLibraryLoadData", "cuLibraryUnload"), lambda call: 0))
        yield


def with_status(source, name="test.cu", options=()):
    return compile_cubin(source, "sm_80", *options, name=name)


def with_raising(source, name="test.cu", options=()):
    program = raising_nvrtc.create_program(source, name)
    try:
        raising_nvrtc.compile_program(program, [ARCHITECTURE, *options])
        return raising_nvrtc.get_cubin(program)
    finally:
        raising_nvrtc.destroy_program(program)


def with_compile(source, name="test.cu", options=()):
    return culean.compile(source, file=name, options=[ARCHITECTURE, *options]).cubin


COMPILERS = [with_status, with_raising, with_compile]


@pytest.mark.parametrize("build", COMPILERS)
def test_source_compiles_to_the_same_code_however_it_was_saved(any_driver, build):
    clean = build(SOURCE)
    assert clean.startswith(b"\x7fELF")
    assert [form for form, text in SAVED.items() if build(text) != clean] == []


@pytest.mark.parametrize("build", COMPILERS)
@pytest.mark.parametrize("name", NAMES)
def test_a_header_is_found_in_a_folder_of_any_name(any_driver, tmp_path, build, name):
    (tmp_path / name).mkdir()
    (tmp_path / name / "é h.h").write_bytes(SOURCE.replace("\n", "\r\n").encode())
    assert b".text.f" in build('#include "é h.h"', f"{name}.cu", [f"--include-path={tmp_path / name}"])


def test_a_source_may_have_a_name_in_any_script(tmp_path):
    (path := tmp_path / "ядро 核 é.cu").write_text(SOURCE, encoding="utf-8")
    assert culean.compile(path, arch="sm_80").signature("f") == "*i32"
    assert b".text.f" in with_compile(SOURCE, "другое 核 é.cu")


def test_a_mark_in_a_header_that_nvrtc_reads_itself_gets_its_message(tmp_path):
    (tmp_path / "marked.h").write_bytes(SAVED["mark"].encode())
    with pytest.raises(raising_nvrtc.NvrtcError, match=r"marked\.h\(1\): error: unrecognized token"):
        with_raising('#include "marked.h"', options=[f"--include-path={tmp_path}"])


def test_utf_16_is_refused_and_not_cut_at_its_first_nul():
    with pytest.raises(ValueError, match=r"argument 'src': .* NUL"):
        compile_cubin(SOURCE.encode("utf-16"), "sm_80")


@pytest.mark.parametrize(
    ("build", "error"), [(with_raising, raising_nvrtc.NvrtcError), (with_compile, culean.CompileError)]
)
def test_an_error_can_be_printed_when_its_log_is_not_utf_8(any_driver, build, error):
    with pytest.raises(error, match='identifier "missing" is undefined') as caught:
        build(os.fsdecode(b"int x = missing; // caf\xe9"), os.fsdecode(b"caf\xe9.cu"))
    assert b"caf" in str(caught.value).encode()


def test_a_log_that_is_not_utf_8_comes_back_as_its_bytes():
    program = raising_nvrtc.create_program(b"#error stop", b"caf\xe9.cu")
    assert nvrtc.nvrtcCompileProgram(program, 0, []) == (nvrtc.nvrtcResult.NVRTC_ERROR_COMPILATION,)
    log = bytearray(ok(nvrtc.nvrtcGetProgramLogSize(program)))
    ok(nvrtc.nvrtcGetProgramLog(program, log))
    assert log.startswith(b"caf\xe9.cu(1)")
    assert log.startswith(raising_nvrtc.get_program_log(program))
    raising_nvrtc.destroy_program(program)


NO_OPTIONS = [], [], 0
LOADERS = [
    ("driver", 1, driver.cuModuleLoadData),
    ("driver", 1, lambda text: driver.cuModuleLoadDataEx(text, 0, [], [])),
    ("driver", 1, lambda text: driver.cuLibraryLoadData(text, *NO_OPTIONS, *NO_OPTIONS)),
    ("driver", 2, lambda text: driver.cuLinkAddData(1, 1, text, len(text), None, 0, [], [])),
    ("driver", 1, raising_driver.module_load_data),
    ("driver", 1, lambda text: raising_driver.library_load_data(text, *NO_OPTIONS, *NO_OPTIONS)),
    ("driver", 2, lambda text: raising_driver.link_add_data_v2(1, 1, text, len(text), "name", 0, [], [])),
    ("runtime", 1, lambda text: runtime.cudaLibraryLoadData(text, *NO_OPTIONS, *NO_OPTIONS)),
    ("runtime", 1, lambda text: raising_runtime.library_load_data(text, *NO_OPTIONS, *NO_OPTIONS)),
]


@pytest.mark.parametrize(("library", "position", "load"), LOADERS)
@pytest.mark.parametrize("form", [bytes, bytearray])
def test_every_loader_leaves_out_the_mark_before_ptx(library, position, load, form):
    seen, text = [], PTX.replace(b"\n", b"\r\n")
    with fake.load(library).answering(lambda call: seen.append(ctypes.string_at(call[position]))) as calls:
        load(form(codecs.BOM_UTF8 + text))
    assert seen == [text]
    assert "Link" not in calls[0].name or calls[0]["size"] == len(text)


FILE_READERS = [
    ("driver", 1, driver.cuModuleLoad),
    ("driver", 1, lambda path: driver.cuLibraryLoadFromFile(path, *NO_OPTIONS, *NO_OPTIONS)),
    ("driver", 2, lambda path: driver.cuLinkAddFile(1, 1, path, 0, [], [])),
    ("driver", 1, lambda path: driver.cuGraphDebugDotPrint(1, path, 0)),
    ("driver", 1, raising_driver.module_load),
    ("runtime", 1, lambda path: runtime.cudaLibraryLoadFromFile(path, *NO_OPTIONS, *NO_OPTIONS)),
    ("runtime", 1, lambda path: raising_runtime.graph_debug_dot_print(1, path, 0)),
]


@pytest.mark.parametrize(("library", "position", "use"), FILE_READERS)
def test_a_path_arrives_as_the_file_system_spells_it(tmp_path, library, position, use):
    seen, names = [], [*NAMES, "\ufeffmarked"]
    with fake.load(library).answering(lambda call: seen.append(ctypes.string_at(call[position]))):
        for name in names:
            use(name)
            use(tmp_path / name)
    assert seen == [os.fsencode(path) for name in names for path in (name, tmp_path / name)]


def test_source_is_utf_8_in_a_process_whose_locale_is_not():
    code = """
        from support import compile_cubin
        print("caf\\xe9".encode() in compile_cubin('__device__ char text[] = "caf\\xe9";', "sm_80"))
    """
    assert python(code, LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0").stdout == "True\n"


def test_the_package_works_from_a_folder_with_spaces_and_accents(tmp_path):
    environment = Environment(tmp_path / "mes données, 核").link("culean.pth", BOOTSTRAP, "cuda/pathfinder", "nvidia")
    shutil.copytree(SITE / "culean", environment.site / "culean", ignore=shutil.ignore_patterns("*.pyi", "*.pxd"))
    code = """
        import culean
        from cuda.bindings import nvrtc, runtime
        print(nvrtc.nvrtcVersion()[1], runtime.cudaRuntimeGetVersion()[1] // 1000, culean.Kernel.__name__)
        files = [line.split("/", 1)[1] for line in open("/proc/self/maps") if "libculean_" in line]
        print(*{file.rsplit("/lib/python", 1)[0] for file in files})
    """
    assert environment.python(code).stdout.splitlines() == ["13 13 Kernel", str(environment.folder)[1:]]

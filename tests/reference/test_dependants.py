"""Compiled packages on top of culean, with cuda-bindings installed and without it."""

import os
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path

import compare
import culean
import fake
import pytest
from compare import capsules, pxd
from compare.capsules import LIBRARIES
from culean import _switch
from environments import SITE, like_ours
from served import MAJOR, TOOLKIT

from generator.parse.ctype import Named

# Where the two packages' .pxd files differ, by the start of the name. docs/cython.md lists these.
DIFFERENT = {
    "driver": ("CU_TARGET_COMPUTE_101", "RESOURCE_ABI_"),
    "runtime": (
        *("cudaDevAttrCooperativeMultiDeviceLaunch", "cudaDevAttrMaxTimelineSemaphore", "cudaCGScopeMultiGrid"),
        *("cudaAsyncCallback", "uint64_t"),
    ),
    "cufile": ("CUFILE_LOADING_ERROR", "CUstream", "CUfileFSOps_t.", "cufileop_status_error", "sockaddr", "time_t"),
    "cudla": ("size_t", "cudlaModuleTensorDescriptor.name"),
}
if MAJOR == 12:  # names from CUDA 13 that the reference's files have at 12, where no header or function does
    DIFFERENT["nvrtc"] = ("NVRTC_INSTALL_HEADERS_",)
    DIFFERENT["runtime"] += ("cudaExecutionContext_", "cudaDevResourceDesc_t", "CUdevResourceDesc_st", "CUlogsCallback")
    DIFFERENT["runtime"] += ("cudaLogsCallback", "cudaKernelNodeAttributeNvlink")
# At CUDA 12, the headers of the libraries that culean builds once are in wheels of their own.
INCLUDES = [*TOOLKIT.include_folders[1:], *sorted(SITE.glob("nvidia/*/include"), key=lambda path: "cu13" in path.parts)]
REFERENCE = Path(_switch.release_folder).parents[1]


@pytest.fixture(scope="module", params=["with cuda-bindings", "without"])
def environment(request, tmp_path_factory):
    made = like_ours(tmp_path_factory.mktemp("environment"), has_nvidia=request.param != "without")
    made.has_nvidia = request.param != "without"
    if MAJOR == 12:
        first = REFERENCE if made.has_nvidia else culean.get_include()
        made.settings = {"CULEAN_CUDA": "12", "PYTHONPATH": str(first)}
    return made


def build(environment, source, is_cpp):
    """Cython finds the .pxd files on sys.path: NVIDIA's where those are installed, and culean's otherwise."""
    generated = source.with_suffix(".cpp" if is_cpp else ".c")
    environment.python(f"""
        from Cython.Compiler import Main
        result = Main.compile({str(source)!r}, cplus={is_cpp}, language_level=3)
        assert not result.num_errors
    """)
    compiler = shlex.split(os.environ.get("CXX", "c++") if is_cpp else os.environ.get("CC", "cc"))
    folders = [f"-I{sysconfig.get_path('include')}", *(f"-I{folder}" for folder in INCLUDES)]
    flags = ["-shared", "-fPIC", "-Werror=incompatible-pointer-types" if not is_cpp else "-w"]
    subprocess.run([*compiler, *flags, *folders, generated, "-o", source.with_suffix(".so")], check=True)


@pytest.fixture(scope="module")
def consumer(environment):
    source = Path(shutil.copy(compare.HELPERS / "cython/consumer.pyx", environment.folder))
    # NVIDIA's files need C++, and culean's do not.
    build(environment, source, is_cpp=environment.has_nvidia)
    return str(environment.folder)


def test_a_consumer_built_against_either_package_runs_on_culean(environment, consumer):
    compare.run("culean", capsules.use_consumer, consumer)
    assert environment.python("import consumer; print(consumer.runtime_facts()[:2])").stdout == "(5, 16)\n"


def test_a_consumer_built_against_either_package_runs_on_the_reference(consumer):
    compare.run("reference", capsules.use_consumer, consumer)


def test_a_consumer_gets_an_exception_for_what_is_missing(consumer):
    outcomes = compare.run("culean", capsules.failures_of_consumer, consumer)
    assert outcomes.pop("launch") == "raises FunctionNotFoundError"
    assert set(outcomes.values()) == {"raises DynamicLibNotFoundError"}


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_pxd_declares_what_the_references_does(library):
    ours, theirs = pxd.declarations(library, culean.get_include()), pxd.declarations(library, REFERENCE)
    signatures = capsules.signatures([library])[library]
    assert {name: ours[name][0] for name in signatures} == signatures
    skipped = ("_", *DIFFERENT.get(library, ()))
    public = {
        name: shape
        for name, shape in theirs.items()
        if "anon_" not in name.partition(".")[0] and not name.startswith(skipped)
    }
    assert {name: ours.get(name) for name in public} == public


def test_what_the_pxd_defines_has_the_headers_sizes_offsets_and_values(tmp_path):
    environment, nvml = like_ours(tmp_path, has_nvidia=False), fake.load("nvml")
    header, expressions = nvml.header, {}
    for name in header.typedefs:
        if record := header.record_of(Named(name)):
            expressions[f"sizeof({record.spelling})"] = f"sizeof({name})"
        if record and (last := record.members[-1].name):
            expressions[f"offsetof({record.spelling}, {last})"] = f"<size_t>&(<{name} *>NULL).{last}"
    expressions |= {name: f"<long long>{name}" for enum in header.enums.values() for name in enum.enumerators}
    source = tmp_path / "layouts.pyx"
    source.write_text(f"from cuda.bindings.cynvml cimport *\nprint({', '.join(expressions.values())})\n")
    build(environment, source, is_cpp=False)
    found = dict(zip(expressions, map(int, environment.python("import layouts").stdout.split()), strict=True))
    assert len(found) > 1000
    assert found == {name: nvml.numbers[name] for name in expressions}


def test_cuda_core_compiles_and_links_a_program(environment):
    done = environment.python("""
        import sys
        from cuda.core import Linker, LinkerOptions, Program, ProgramOptions
        sources = ['__device__ int next(int); extern "C" __global__ void step(int *p) { *p = next(*p); }',
                   "__device__ int next(int x) { return x + 1; }"]
        options = ProgramOptions(arch="sm_90", relocatable_device_code=True)
        objects = [Program(source, "c++", options).compile("cubin") for source in sources]
        cubin = bytes(Linker(*objects, options=LinkerOptions(arch="sm_90")).link("cubin").code)
        assert cubin.startswith(b"\\x7fELF") and b".text.step" in cubin and b"_Z4nexti" in cubin
        print(*(module.__file__ for name, module in sys.modules.items() if name.startswith("cuda.bindings")))
    """)
    assert "cynvjitlink" in done.stdout
    assert [file for file in done.stdout.split() if "/culean/site/" not in file] == []

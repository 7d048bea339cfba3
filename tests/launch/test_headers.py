"""Which headers compile gives NVRTC."""

import os
import types

import culean
import pytest
from culean._compiler import headers
from served import only_13
from support import python

EVERY_HEADER = """
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cub/block/block_reduce.cuh>
#include <cuda/atomic>
#include <cuda/std/cstdint>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <mma.h>
extern "C" __global__ void f(__half *a, __nv_bfloat16 *b, __nv_fp8_e4m3 *c, float *sum) {
    nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> tile;
    nvcuda::wmma::fill_fragment(tile, (float)*a + (float)*b + (float)*c);
    *sum = cub::BlockReduce<float, 32>().Sum(tile.x[0]) + cooperative_groups::this_grid().size();
}
"""


def test_every_header_compiles():
    assert b".text.f" in culean.compile(EVERY_HEADER, options=["-arch=sm_90"]).cubin


@only_13
def test_every_header_compiles_with_no_toolkit_into_a_private_cache(tmp_path):
    code = f"""
        import culean, culean._compiler.headers
        culean._compiler.headers._places = lambda version: []
        print(b".text.f" in culean.compile({EVERY_HEADER!r}, options=["-arch=sm_90"]).cubin)
    """
    assert python(code, XDG_CACHE_HOME=str(tmp_path / "é cache")).stdout == "True\n"
    assert (tmp_path / "é cache/culean").stat().st_mode & 0o777 == 0o700


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path):
    (tmp_path / "file").touch()
    code = 'import culean; culean.compile("#include <cuda_fp8.h>", options=["-arch=sm_90"])'
    python(code, XDG_CACHE_HOME=str(tmp_path / "file"), TMPDIR=str(tmp_path))
    assert os.listdir(tmp_path) == ["file"]


def test_the_users_own_folder_comes_first(tmp_path):
    (tmp_path / "cuda_fp16.h").write_text("__global__ void mine() {}")
    assert b"mine" in culean.compile("#include <cuda_fp16.h>", options=["-arch=sm_90", f"-I{tmp_path}"]).cubin


def install(root, version, *names):
    for name in ("cuda_runtime_api.h", *names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"#define CUDART_VERSION  {version}\n")
    return root


WHOLE = "crt/mma.h", "cccl/cub/cub.cuh"


@pytest.fixture
def old_nvrtc(tmp_path, monkeypatch):
    """NVRTC 12.1, from a wheel. Gives its include folder, a toolkit's, and the one that pathfinder finds."""
    wheel, toolkit, found = (tmp_path / name / "include" for name in ("site/nvidia/cu", "toolkit", "found"))
    library = types.SimpleNamespace(abs_path=str(wheel.parent / "lib/libnvrtc.so"))
    finder = {"load_nvidia_dynamic_lib": lambda name: library, "find_nvidia_header_directory": lambda name: str(found)}
    monkeypatch.setattr(headers, "pathfinder", types.SimpleNamespace(**finder))
    monkeypatch.setattr(headers, "nvrtc", types.SimpleNamespace(nvrtcVersion=lambda: (0, 12, 1)))
    monkeypatch.setenv("CUDA_HOME", str(toolkit.parent))
    headers.find.cache_clear()
    yield wheel, toolkit, found
    headers.find.cache_clear()


def folders():
    return [option.removeprefix("--include-path=") for option in headers.find().options]


def test_headers_of_its_own_version_come_before_those_that_pathfinder_prefers(old_nvrtc):
    _, toolkit, found = old_nvrtc
    install(found, 13050, *WHOLE)
    install(toolkit, 12010, *WHOLE)
    assert folders()[:3] == [str(toolkit), str(toolkit / "cccl"), str(found)]
    assert not headers.find().advice


@pytest.mark.parametrize(("crt", "first"), [("12.1.105", 0), ("13.5.79", 1), (None, 1)])
def test_wheels_come_first_unless_they_are_of_mixed_versions_or_too_few(old_nvrtc, crt, first):
    wheel, toolkit, _ = old_nvrtc
    install(wheel, 12010, *WHOLE[not crt :])
    install(toolkit, 12010, *WHOLE)
    if crt:
        (wheel.parents[2] / f"nvidia_cuda_crt-{crt}.dist-info").mkdir()
    assert folders()[0] == str(old_nvrtc[first])


def test_without_its_own_headers_the_error_says_what_to_install(old_nvrtc):
    install(old_nvrtc[2], 13050, "cuda_fp16.h", *WHOLE)
    with pytest.raises(culean.CompileError, match=r"pip install 'cuda-toolkit\[cudart,nvcc,cccl\]==12\.1\.\*'"):
        culean.compile("#include <cuda_fp16.h>", options=["-arch=sm_90"])

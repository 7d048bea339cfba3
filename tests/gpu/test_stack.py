"""cuda.core, numba-cuda and torch on a GPU. Each runs in a process that ends by showing whose bindings it loaded."""

import importlib.metadata
import textwrap

import numpy
import pytest
from cuda.bindings import driver
from support import python

PROOF = """
import sys
mapped = {line.split()[-1] for line in open("/proc/self/maps") if "/cuda/bindings/" in line}
imported = {module.__file__ for name, module in sys.modules.items() if name.startswith("cuda.bindings")}
foreign = [file for file in mapped | imported if "/culean/site/" not in file and "/__init__.cpython" not in file]
assert len(imported) > 2 and not foreign, foreign
"""


def versions_of(distribution):
    return [item.version for item in importlib.metadata.distributions(name=distribution)]


def run_on_culean(distribution, *pieces):
    if not versions_of(distribution):
        pytest.skip(f"{distribution} is not installed")
    python("\n".join([*map(textwrap.dedent, pieces), PROOF]))


CORE = """
    import numpy
    from cuda.core import *

    device = Device(0)
    device.set_current()
    stream = device.create_stream()
    sources = [
        '__device__ int next(int); extern "C" __global__ void step(int *p) { p[threadIdx.x] = next(p[threadIdx.x]); }',
        "__device__ int next(int x) { return 2 * x + 1; }",
    ]
    options = ProgramOptions(arch=f"sm_{device.arch}", relocatable_device_code=True)
    objects = [Program(source, "c++", options).compile("cubin") for source in sources]
    kernel = Linker(*objects, options=LinkerOptions(arch=options.arch)).link("cubin").get_kernel("step")
    config = LaunchConfig(grid=1, block=64)
    host, buffer = LegacyPinnedMemoryResource().allocate(256, stream=stream), device.allocate(256, stream=stream)
    values = numpy.from_dlpack(host).view(numpy.int32)
    values[:] = range(64)
    buffer.copy_from(host, stream=stream)
"""


def test_cuda_core_compiles_links_and_launches():
    code = """
        start = stream.record(options=EventOptions(timing_enabled=True))
        launch(stream, config, kernel, buffer)
        end = stream.record(options=EventOptions(timing_enabled=True))
        buffer.copy_to(host, stream=stream)
        stream.sync()
        assert values.tolist() == [2 * x + 1 for x in range(64)]
        assert end - start > 0
    """
    run_on_culean("cuda-core", CORE, code)


def test_cuda_core_captures_and_replays_a_graph():
    code = """
        builder = device.create_graph_builder().begin_building()
        launch(builder, config, kernel, buffer)
        graph = builder.end_building().complete()
        graph.launch(stream)
        graph.launch(stream)
        buffer.copy_to(host, stream=stream)
        stream.sync()
        assert values.tolist() == [4 * x + 3 for x in range(64)]
    """
    run_on_culean("cuda-core", CORE, code)


def test_cuda_core_system_agrees_with_the_driver():
    code = """
        from cuda.core import Device, system
        device = Device(0)
        seen = device.to_system_device()
        assert system.get_num_devices() >= 1
        assert (seen.name, seen.uuid_without_prefix) == (device.name, device.uuid)
        assert seen.cuda_compute_capability == tuple(device.compute_capability)
        assert 0 < seen.memory_info.free <= seen.memory_info.total
        assert seen.pci_info.bus == device.properties.pci_bus_id
        assert seen.to_cuda_device().device_id == 0
    """
    run_on_culean("cuda-core", code)


def test_numba_runs_a_kernel_with_copies_streams_and_events():
    code = """
        import numpy
        from numba import cuda

        @cuda.jit
        def scale(values, factor):
            values[cuda.grid(1)] *= factor

        stream, start, end = cuda.stream(), cuda.event(), cuda.event()
        values = cuda.to_device(numpy.arange(4096.0), stream=stream)
        start.record(stream)
        scale[128, 32, stream](values, 3.0)
        end.record(stream)
        twin = cuda.device_array_like(values, stream=stream)
        twin.copy_to_device(values, stream=stream)
        result = twin.copy_to_host(stream=stream)
        stream.synchronize()
        assert result.tolist() == [3.0 * x for x in range(4096)]
        assert start.elapsed_time(end) > 0
    """
    if not hasattr(numpy, "row_stack") and versions_of("numba-cuda") == ["0.30.4"]:
        pytest.skip("numba-cuda 0.30.4 needs NumPy 2.4 or older, with either package")
    run_on_culean("numba-cuda", code)


def test_torch_captures_a_graph_that_the_bindings_read_and_launch():
    code = """
        import torch
        from cuda.bindings import driver, runtime
        from support import ok

        values = torch.zeros(8, device="cuda")
        values.add_(0)
        graph = torch.cuda.CUDAGraph(keep_graph=True)
        with torch.cuda.graph(graph):
            values.add_(1)
            values.add_(2)
        raw = runtime.cudaGraph_t(init_value=graph.raw_cuda_graph())
        nodes, count = ok(runtime.cudaGraphGetNodes(raw, numNodes=ok(runtime.cudaGraphGetNodes(raw))[1]))
        assert [ok(runtime.cudaGraphNodeGetType(node)).name for node in nodes] == ["cudaGraphNodeTypeKernel"] * 2
        graph.replay()
        ok(driver.cuGraphLaunch(graph.raw_cuda_graph_exec(), torch.cuda.current_stream().cuda_stream))
        assert values.tolist() == [6.0] * 8
    """
    run_on_culean("torch", code)


def test_torchs_own_status_check_reads_our_results():
    pytest.importorskip("expecttest", reason="torch.testing._internal needs it")
    code = """
        import pytest, torch
        from cuda.bindings import runtime
        from torch.testing._internal.common_utils import cuda_python_error_check

        assert cuda_python_error_check(runtime.cudaGetDeviceCount()) == (torch.cuda.device_count(),)
        pytest.raises(ValueError, cuda_python_error_check, runtime.cudaSetDevice(-1))
    """
    run_on_culean("torch", code)


STREAMS = """
    from cuda.bindings import driver, runtime
    from support import ok

    handles = [ok(runtime.cudaStreamCreateWithFlags(1)), ok(driver.cuStreamCreate(1))]
"""


def test_cuda_core_adopts_our_streams():
    code = """
        for turn, handle in enumerate(handles, 1):
            adopted = device.create_stream(handle)
            assert int(adopted.handle) == int(handle)
            adopted.wait(stream)
            launch(adopted, config, kernel, buffer)
            buffer.copy_to(host, stream=adopted)
            ok(driver.cuStreamSynchronize(handle))
            assert values.tolist() == [((x + 1) << turn) - 1 for x in range(64)]
    """
    run_on_culean("cuda-core", CORE, STREAMS, code)


def test_rmm_adopts_our_streams():
    code = """
        import rmm
        from rmm.pylibrmm.stream import Stream

        for handle in handles:
            stream, sent, received = Stream(handle), bytes(range(256)) * 4096, bytearray(1 << 20)
            rmm.DeviceBuffer.to_device(sent, stream).copy_to_host(received, stream)
            stream.synchronize()
            assert stream.__cuda_stream__() == (0, int(handle)) and received == sent
    """
    run_on_culean("rmm-cu13", STREAMS, code)


def test_numba_shares_an_array_with_another_process():
    child = """
import pickle, sys
with pickle.loads(bytes.fromhex(sys.argv[1])) as shared:
    print(shared.copy_to_host().tolist())
"""
    code = f"""
        import numpy, pickle, subprocess, sys
        from numba import cuda

        values = cuda.to_device(numpy.arange(6))
        command = [sys.executable, "-c", {child!r}, pickle.dumps(values[2:].get_ipc_handle()).hex()]
        assert subprocess.check_output(command, text=True) == "[2, 3, 4, 5]\\n"
    """
    if not hasattr(driver.CUipcMemHandle, "reserved") and versions_of("numba-cuda") == ["0.30.4"]:
        pytest.skip("numba-cuda 0.30.4 needs a release with `reserved` members, with either package")
    run_on_culean("numba-cuda", code)

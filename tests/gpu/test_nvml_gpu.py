"""`nvml` on a real GPU, beside NVIDIA's package and the driver. Nothing here changes the device's state."""

import os
import time
import uuid

import compare
import pytest
from compare import nvml_queries
from cuda.bindings import driver, nvml
from support import ok


@pytest.fixture
def gpu(device):
    nvml.init_v2()
    bus = ok(driver.cuDeviceGetPCIBusId(32, device)).partition(b"\0")[0]
    yield nvml.device_get_handle_by_pci_bus_id_v2(bus)
    nvml.shutdown()


def test_read_only_queries_agree_with_the_reference():
    ours, theirs = (compare.run(side, nvml_queries.answers) for side in ("culean", "reference"))
    assert sum(not str(answer).startswith("raises") for answer in ours.values()) > 60
    assert compare.differences(ours, theirs) == {}


@pytest.fixture
def peer():
    pynvml = pytest.importorskip("pynvml", reason="nvidia-ml-py is not installed")
    pynvml.nvmlInit()
    yield pynvml
    pynvml.nvmlShutdown()


def test_a_missing_vgpu_has_no_metadata_as_in_nvidia_ml_py(gpu, peer):
    """cuda-bindings stops at NVML's first reply, that the buffer is too small, and returns zeros."""
    with pytest.raises(peer.NVMLError) as theirs:
        peer.nvmlVgpuInstanceGetMetadata(0)
    with pytest.raises(nvml.NvmlError) as ours:
        nvml.vgpu_instance_get_metadata(0)
    assert ours.value.status == theirs.value.value


def test_a_busy_process_is_sampled_as_in_nvidia_ml_py(gpu, peer, memory):
    end = time.monotonic() + 2
    while time.monotonic() < end:
        ok(driver.cuMemsetD32(memory, 1, 1 << 18))
    samples = nvml.device_get_process_utilization(gpu, 0)
    info = nvml.device_get_processes_utilization_info(gpu, 0).proc_util_array
    theirs = peer.nvmlDeviceGetProcessUtilization(peer.nvmlDeviceGetHandleByUUID(nvml.device_get_uuid(gpu)), 0)
    ours = [{sample.pid for sample in found} for found in (samples, info)]
    assert ours == [{sample.pid for sample in theirs}] * 2
    assert max(sample.sm_util for sample in samples) > 0


def test_it_describes_the_device_as_the_driver_does(device, gpu):
    assert nvml.device_get_name(gpu).encode() == ok(driver.cuDeviceGetName(96, device)).partition(b"\0")[0]
    assert nvml.device_get_cuda_compute_capability(gpu) == ok(driver.cuDeviceComputeCapability(device))
    identity = ok(driver.cuDeviceGetUuid(device)).bytes
    assert nvml.device_get_uuid(gpu) == f"GPU-{uuid.UUID(bytes=identity)}"
    assert nvml.device_get_handle_by_uuidv(nvml.UUIDType.BINARY, identity) == gpu
    assert nvml.device_get_gsp_firmware_version(gpu) == nvml.system_get_driver_version()


def test_an_allocation_shows_in_the_used_memory(gpu):
    def used():
        found = [item for item in nvml.device_get_compute_running_processes_v3(gpu) if item.pid == os.getpid()]
        return found[0].used_gpu_memory if found else pytest.skip("NVML numbers processes outside this container")

    before = used()
    pointer = ok(driver.cuMemAlloc(256 << 20))
    during, whole = used(), nvml.device_get_memory_info_v2(gpu).used
    ok(driver.cuMemFree(pointer))
    assert during - before == 256 << 20
    assert whole >= during


def test_a_field_value_agrees_with_its_own_query(gpu):
    (field,) = nvml.device_get_field_values(gpu, [nvml.FieldId.DEV_POWER_CURRENT_LIMIT])
    assert field.nvml_return == 0
    assert field.value.ui_val[0] == nvml.device_get_enforced_power_limit(gpu)


def test_waiting_on_an_empty_event_set_times_out(gpu):
    events = nvml.event_set_create()
    with pytest.raises(nvml.TimeoutError):
        nvml.event_set_wait_v2(events, 1)
    nvml.event_set_free(events)

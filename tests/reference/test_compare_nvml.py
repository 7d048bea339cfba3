"""`nvml` beside NVIDIA's on the fake: every name, and every function with full, empty and refused answers."""

import compare
import pytest
from compare import nvml as scenarios
from compare.nvml_device import TEXT
from served import IS_WINDOWS

# The reference hands NVML one byte for this string.
CRASHES_THE_REFERENCE = {"device_get_gsp_firmware_version"}
OTHER_NAMES = {
    # These follow the header, which has more profiles and capabilities than the reference knows.
    "ComputeInstanceProfile.PROFILE_COUNT",
    "GpuInstanceProfile.PROFILE_COUNT",
    "DeviceVgpuCapability.COUNT",
    "DeviceVgpuCapability.DEVICE_VGPU_CAP_COUNT",
    "VgpuCreatablePlacementInfo_v1",  # has placement_size too
    "GpuFabricClique_v1",  # is an array
}
# test_nvml.py checks each of these against known values.
OTHER_RESULTS = {
    "device_get_gpu_fabric_info_v4",  # the reference shows the first clique alone
    "device_get_gpu_instances",  # it takes its count from the possible placements
    "gpu_instance_get_compute_instances",
    "device_get_vgpu_metadata",  # it returns zeros if the opaque data do not fit
    "vgpu_instance_get_metadata",
    "gpu_instance_get_vgpu_type_creatable_placements",  # it reads placementSize ids, past their end
    "vgpu_type_get_name",  # it keeps the NULs
}
OTHER_INPUTS = {
    "device_get_compute_running_processes_v3": "infoCount",  # culean starts with room
    "device_get_graphics_running_processes_v3": "infoCount",
    "device_get_mps_compute_running_processes_v3": "infoCount",
    "device_get_pgpu_metadata_string": "bufferSize",
    "vgpu_instance_get_gpu_pci_id": "length",
    "vgpu_type_get_class": "size",
    "device_set_nvlink_device_low_power_threshold": "info.lowPwrThreshold",  # the reference drops the argument
}


@pytest.fixture(scope="module")
def ours():
    return compare.run("culean", scenarios.calls, set())


@pytest.fixture(scope="module")
def theirs():
    return compare.run("reference", scenarios.calls, CRASHES_THE_REFERENCE)


def flattened(call):
    name, parameters = call
    flat = {"function": name}
    for parameter, value in parameters.items():
        items = value.items() if isinstance(value, dict) else ()
        flat |= {f"{parameter}.{member}": item for member, item in items} or {parameter: value}
    return flat


def agrees(key, ours, theirs):
    """The reference passes uninitialised memory where culean passes zeros."""
    if ours == theirs or key.endswith(".version"):
        return ours == theirs
    if isinstance(ours, bytes) and "." in key:
        return theirs.startswith(ours)
    return ours == [0] or (ours == 0 and "." in key)


# Microsoft's compiler makes these negative in the reference. They have the same 32 bits here, and the header's value.
NEGATIVE_ON_WINDOWS = {
    *(f"ClockLimitId.{name}" for name in ("RANGE_START", "TDP", "UNLIMITED") if IS_WINDOWS),
    *(f"VgpuPgpuCompatibilityLimitCode.{name}" for name in ("OTHER", "VGPU_COMPATIBILITY_LIMIT_OTHER") if IS_WINDOWS),
}


def test_every_name_of_the_reference_is_the_same_here():
    ours, theirs = (compare.run(side, scenarios.surface) for side in ("culean", "reference"))
    assert len(theirs) > 2800
    assert {name for name in theirs if ours.get(name) != theirs[name]} == OTHER_NAMES | NEGATIVE_ON_WINDOWS


@pytest.mark.parametrize("device", scenarios.DEVICES)
def test_every_function_gives_the_same_result(ours, theirs, device):
    names = {name for name, label in theirs if label == device}
    assert len(names) > 360
    different = {name: (ours[name, device], theirs[name, device]) for name in names}
    different = {name: both for name, both in different.items() if both[0] != both[1]}
    assert {name: both for name, both in different.items() if name not in OTHER_RESULTS} == {}
    assert device != "three items" or different.keys() == OTHER_RESULTS


def test_every_function_passes_the_same_arguments(ours, theirs):
    different = {}
    for name in {name for name, label in theirs if label == "last call"} - OTHER_RESULTS:
        left, right = flattened(ours[name, "last call"]), flattened(theirs[name, "last call"])
        if keys := [key for key in right if not agrees(key, left[key], right[key])]:
            different[name] = " ".join(keys)
    assert different == OTHER_INPUTS


def test_every_int_argument_reaches_the_library(ours):
    """A lost argument would be a zero, which the comparison above takes for padding."""
    for name, numbers in compare.run("culean", scenarios.int_arguments).items():
        received = list(flattened(ours[name, "first call"]).values())
        assert [number for number in numbers if number not in received and [number] not in received] == [], name


def test_the_function_that_crashes_the_reference_returns_its_string(ours):
    assert ours["device_get_gsp_firmware_version", "three items"] == TEXT.decode()


def test_a_list_that_grows_between_calls_comes_out_whole():
    grown = compare.run("culean", scenarios.growing_lists)
    assert len(grown) >= 35
    assert {name: both for name, both in grown.items() if both[0] != both[1]} == {}

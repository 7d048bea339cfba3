"""What monitors ask of `nvml`, on the fake library."""

from bench import Operation, Suite

_DEVICE = "(nvmlDevice_t)$device"


def number(name: str, c_name: str, *arguments: int, c_type: str = "unsigned") -> Operation:
    """A query of the device whose result is one number."""
    given = "".join(f", {item}" for item in arguments)
    call = f"{c_type} n; nvmlDeviceGet{c_name}({_DEVICE}{given}, (void *)&n)"
    return Operation(f"nvml.device_get_{name}(device{given})", c=call, floor="PyLong_FromUnsignedLongLong(n)")


def record(name: str, c_name: str, c_type: str) -> Operation:
    """A query whose result is a struct. The floor gives its bytes, the least that any object would cost."""
    call = f"{c_type} s = {{0}}; nvmlDeviceGet{c_name}({_DEVICE}, &s)"
    return Operation(f"nvml.device_get_{name}(device)", c=call, floor="PyBytes_FromStringAndSize((char *)&s, sizeof s)")


SETUP = """
from cuda.bindings import nvml
nvml.init_v2()
device = nvml.device_get_handle_by_index_v2(0)
ids = [nvml.FieldId.DEV_POWER_INSTANT, nvml.FieldId.DEV_MEMORY_TEMP, (nvml.FieldId.DEV_NVLINK_GET_STATE, 1)]
memory, pci = nvml.device_get_memory_info_v2(device), nvml.device_get_pci_info_v3(device)
fields = nvml.device_get_field_values(device, ids)
field = fields[0]
"""

SUITE = Suite(
    fakes=["nvml"],
    c_prelude="#include <nvml.h>",
    setup=SETUP,
    operations=[
        Operation("nvml.device_get_count_v2()", c="unsigned n; nvmlDeviceGetCount(&n)", floor="PyLong_FromLong(n)"),
        Operation(
            "nvml.device_get_handle_by_index_v2(0)",
            c="nvmlDevice_t found; nvmlDeviceGetHandleByIndex(0, &found)",
            floor="PyLong_FromVoidPtr(found)",
        ),
        number("power_usage", "PowerUsage"),
        number("total_energy_consumption", "TotalEnergyConsumption", c_type="unsigned long long"),
        number("clock_info", "ClockInfo", 1),
        number("clock", "Clock", 1, 0),
        number("performance_state", "PerformanceState"),
        number("total_ecc_errors", "TotalEccErrors", 0, 0, c_type="unsigned long long"),
        number("minor_number", "MinorNumber"),
        Operation(
            "nvml.device_get_cuda_compute_capability(device)",
            c=f"int a, b; nvmlDeviceGetCudaComputeCapability({_DEVICE}, &a, &b)",
            floor="PyTuple_Pack(2, PyLong_FromLong(a), PyLong_FromLong(b))",
        ),
        Operation(
            "nvml.device_get_temperature_v(device, 0)",
            c=f"nvmlTemperature_t t = {{nvmlTemperature_v1}}; nvmlDeviceGetTemperatureV({_DEVICE}, &t)",
            floor="PyLong_FromLong(t.temperature)",
        ),
        record("memory_info_v2", "MemoryInfo_v2", "nvmlMemory_v2_t"),
        record("utilization_rates", "UtilizationRates", "nvmlUtilization_t"),
        record("pci_info_v3", "PciInfo", "nvmlPciInfo_t"),
        Operation("nvml.device_get_clock_offsets(device, 0, 0)"),
        Operation("nvml.device_get_compute_running_processes_v3(device)"),
        Operation("nvml.device_get_supported_memory_clocks(device)"),
        Operation("nvml.device_get_cpu_affinity(device, 4)"),
        Operation("nvml.device_get_samples(device, 0, 0)"),
        Operation("nvml.device_get_field_values(device, ids)"),
        Operation("nvml.device_get_field_values(device, fields)"),
        Operation(
            "nvml.device_get_handle_by_uuid('GPU-0')",
            c='nvmlDevice_t found; nvmlDeviceGetHandleByUUID("GPU-0", &found)',
            floor="PyLong_FromVoidPtr(found)",
        ),
        Operation("nvml.Memory_v2()"),
        Operation("nvml.FieldValue(8)"),
        Operation("memory.used"),
        Operation("pci.bus_id"),
        Operation("fields[1]"),
        Operation("fields.field_id"),
        Operation("field.nvml_return"),
        Operation("field.value.ui_val[0]"),
    ],
)

"""Read-only queries of `nvml` on a real GPU, where the library's own time counts too."""

from bench import Operation, Suite
from bench.suites.nvml import SETUP

QUERIES = "name uuid power_usage utilization_rates memory_info_v2 pci_info_v3 cuda_compute_capability"
LISTS = "compute_running_processes_v3 supported_memory_clocks"
REFUSED = """
def refused():
    try:
        nvml.check_status(3)
    except nvml.NotSupportedError:
        pass
"""

SUITE = Suite(
    setup=SETUP + REFUSED,
    operations=[
        Operation("nvml.device_get_count_v2()"),
        Operation("nvml.system_get_driver_version()"),
        *(Operation(f"nvml.device_get_{name}(device)") for name in f"{QUERIES} {LISTS}".split()),
        Operation("nvml.device_get_temperature_v(device, 0)"),
        Operation("nvml.device_get_field_values(device, ids)"),
        Operation("refused()"),
    ],
)

"""Prints each GPU's load, memory, temperature and power at intervals. It only reads, and creates no CUDA context."""

import argparse
import time
from collections.abc import Callable

from cuda.bindings import nvml


def memory(device: int) -> str:
    info = nvml.device_get_memory_info_v2(device)
    return f"{info.used >> 20} of {info.total >> 20} MiB"


READINGS: dict[str, Callable[[int], str]] = {
    "load": lambda device: f"{nvml.device_get_utilization_rates(device).gpu}%",
    "memory": memory,
    "temperature": lambda device: f"{nvml.device_get_temperature_v(device, nvml.TemperatureSensors.TEMPERATURE_GPU)} C",
    "power": lambda device: f"{nvml.device_get_power_usage(device) / 1000:.0f} W",
}


def read(name: str, device: int) -> str:
    try:
        return f"{name} {READINGS[name](device)}"
    except nvml.NotSupportedError:
        return f"{name} unknown"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=1.0, help="between samples")
    options = parser.parse_args()
    nvml.init_v2()
    try:
        devices = [nvml.device_get_handle_by_index_v2(index) for index in range(nvml.device_get_count_v2())]
        for sample in range(options.samples):
            time.sleep(options.seconds if sample else 0)
            for index, device in enumerate(devices):
                print(f"{index} {nvml.device_get_name(device)}: {', '.join(read(name, device) for name in READINGS)}")
    finally:
        nvml.shutdown()


if __name__ == "__main__":
    main()

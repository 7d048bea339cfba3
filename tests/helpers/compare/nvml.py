"""Scenarios that take everything in `nvml` through either package, on the fake."""

import ctypes
import inspect

import fake
import numpy

from .nvml_device import NOT_SUPPORTED, Device

NOT_MEMBERS = {"ptr", "from_ptr", "from_data", "from_buffer"}
DEVICES = {"three items": {}, "no items": {"items": 0}, "not supported": {"status": NOT_SUPPORTED}}
# Arguments that are structs, by their name or by their function's.
STRUCTS = {
    "info": "ClockOffset_v1",
    "power_mizer_mode": "DevicePowerMizerModes_v1",
    "limits": "SetMemoryLimits_v1",
    "set_bw_mode": "NvlinkSetBwMode_v1",
    "set_nvle_ready": "NvlinkSetNvleReady_v1",
    "remap_table_lock_info": "NvlinkLockRemapTable_v1",
    "encryption_key": "NvlinkSetupNvleEncryptionKey_v1",
    "config": "GpuOperationalEventConfig_v1",
    "pci_info": "PciInfo",
    "p_scheduler": "VgpuSchedulerState_v1",
    "p_scheduler_state": "VgpuSchedulerState_v2",
    "vgpu_version": "VgpuVersion",
    "placement": "GpuInstancePlacement",
    "vgpu_metadata": "VgpuMetadata",
    "pgpu_metadata": "VgpuPgpuMetadata",
    "counters": "PRMCounter_v1",
}
VALUES = {
    "serial": "a serial",
    "uuid": "a uuid",
    "pci_bus_id": "a bus",
    "hostname": "a host",
    "nonce": bytes(range(32)),
    "in_data": b"\1\2\3\4\5",
    "values": [5, (6, 7)],
}
PATTERN = numpy.arange(1, 257, dtype=numpy.uint32).tobytes()
ADDRESSED = ctypes.create_string_buffer(len(PATTERN))


def module():
    fake.load("nvml")
    from cuda.bindings import nvml

    return nvml


def public(nvml):
    return {name: value for name, value in vars(nvml).items() if name[0] != "_" or name.startswith("_py_anon")}


def functions(nvml):
    found = public(nvml).items()
    return {name: item for name, item in found if inspect.isroutine(item) and not name.startswith("check_status")}


def members(cls):
    return [name for name in dir(cls) if name[0] != "_" and name not in NOT_MEMBERS]


def contents(value):
    """Plain data for any result. Of a struct it has what the members read as, since pointers differ."""
    name = type(value).__name__
    if value is None or isinstance(value, int | float | str | bytes):
        return value
    if isinstance(value, tuple | list):
        return [contents(item) for item in value]
    if isinstance(value, numpy.ndarray):
        return (name, value.shape, value.tobytes()) if value.size else []
    if not hasattr(value, "ptr"):
        return "view", memoryview(value).itemsize, memoryview(value).tolist()
    if hasattr(value, "__len__") and len(value) != 1:
        return [contents(value[index]) for index in range(len(value))]
    return name, {member: contents(getattr(value, member)) for member in members(type(value))}


def struct_argument(nvml, name, parameter):
    cls = getattr(nvml, STRUCTS[parameter])
    if name == "gpu_instance_create_compute_instance_with_placement":
        cls = nvml.ComputeInstancePlacement
    if parameter == "counters":
        return cls(2)
    made = cls()
    if "metadata" not in parameter:
        ctypes.memmove(made.ptr, PATTERN, memoryview(made).nbytes)
    return made


def argument(nvml, name, position, parameter):
    if name == "device_get_handle_by_uuidv":
        return (1, b"u" * 40)[position]
    if position and ("power_smoothing" in name or name == "device_set_vgpu_scheduler_state"):
        return ctypes.memmove(ADDRESSED, PATTERN, len(PATTERN))
    if parameter in STRUCTS:
        return struct_argument(nvml, name, parameter)
    return VALUES.get(parameter, position + 2)


def parameters_of(function):
    """The reference has no `query`, which may be left out."""
    return [name for name in inspect.signature(function).parameters if name != "query"]


def arguments(nvml, name):
    """An argument of its own for each place."""
    parameters = enumerate(parameters_of(getattr(nvml, name)))
    return {parameter: argument(nvml, name, position, parameter) for position, parameter in parameters}


def call(nvml, name, device):
    with device.fake.answering(device):
        try:
            return contents(getattr(nvml, name)(**arguments(nvml, name)))
        except nvml.NvmlError as error:
            return type(error).__name__, error.status


def int_arguments():
    nvml = module()
    return {
        name: [item for item in arguments(nvml, name).values() if isinstance(item, int) and item < 100]
        for name in functions(nvml).keys() - {"error_string"}
    }


def growing_lists():
    """For each function that asks again, its result if the list grows meanwhile and if it was that long at once."""
    nvml, found = module(), {}
    for name in functions(nvml):
        growing = Device(items=70, growth=5)
        result = call(nvml, name, growing)
        if len(growing.seen) > 1:
            found[name] = result, call(nvml, name, Device(items=80))
    return found


def calls(skipped):
    """For each function and device the result, and for each function what its first and last call received."""
    nvml, found = module(), {}
    for name in sorted(functions(nvml).keys() - skipped):
        for label, settings in DEVICES.items():
            device = Device(**settings)
            found[name, label] = call(nvml, name, device)
            if not settings and device.seen:
                found[name, "first call"], found[name, "last call"] = device.seen[0], device.seen[-1]
    return found


def _layout(dtype):
    dtype = numpy.dtype(dtype)
    return dtype.itemsize, {name: dtype.fields[name][1] for name in dtype.names}


def surface():
    nvml, found = module(), {}
    for name, value in public(nvml).items():
        if name.endswith("_dtype"):
            found[name] = _layout(value)
        elif hasattr(value, "__members__"):
            found |= {f"{name}.{key}": (int(item), item.name) for key, item in value.__members__.items()}
        elif isinstance(value, type) and issubclass(value, Exception):
            found[name] = value.__name__, issubclass(value, nvml.NvmlError)
        elif isinstance(value, type):
            found[name] = members(value), hasattr(value, "__len__")
        else:
            found[name] = parameters_of(value) if callable(value) else value
    return found

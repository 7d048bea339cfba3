"""Scenarios for cudla, on a fake that describes a network of two inputs, three outputs and no statistics."""

import ctypes
import struct

import fake
import numpy

from .raising import every_member, outcome
from .status import load

COUNTS = {0: 2, 1: 3, 4: 0}
COUNTED_BY = {2: 0, 3: 1, 5: 4}
DESCRIPTOR = struct.Struct("81s7x5Q5B3x8I")
TASK = struct.Struct("QQIIQQQ")


def words(address, count):
    return list((ctypes.c_uint64 * count).from_address(address)) if count else []


def describe_module(call):
    if (selector := call["attrType"]) in COUNTS:
        return call.write("attribute", struct.pack("I", COUNTS[selector]))
    count = COUNTS[COUNTED_BY[selector]]
    data = b"".join(DESCRIPTOR.pack(b"tensor %d" % i, *range(selector + i, selector + i + 18)) for i in range(count))
    ctypes.memmove(call.numbers("attribute")[0], data, len(data))


def tasks_of(call):
    """Each task's module, outputs, inputs, and the addresses of its events."""
    for module, outputs, output_count, input_count, inputs, *events in TASK.iter_unpack(
        call.read("ptrToTasks", call["numTasks"])
    ):
        yield module, words(outputs, output_count), words(inputs, input_count), *events


def serve(call):
    """Fills in the outputs, and returns what the call has received."""
    received = [call.name]
    for index, parameter in enumerate(call.parameters):
        name = parameter.name
        if name == "attribute":
            describe_module(call)
        elif name == "ptrToTasks":
            received.append(list(tasks_of(call)))
        elif name == "pModule":
            received.append(call[name] and call.read(name, call["moduleSize"]))
        elif name != "stream" and call.fake.header.spell(parameter.type).endswith("*const") and call[name] > 1 << 32:
            call.write(name, 0x1234 + index)
        else:
            received.append(call[name])
    return received


def every_call(status):
    library, cudla, found = fake.load("cudla"), load("cudla"), {}
    task = cudla.Task()
    task.module_handle, task.input_tensor, task.output_tensor = 7, [0x100, 0x200], (0x300,)
    task.wait_events, task.signal_events = 0x50000, 0x60000
    cases = [
        ("get_version",),
        ("device_get_count",),
        *(("create_device", 1, flags) for flags in (*cudla.Mode, cudla.ScratchMemoryConfig.SHARED_STATIC, 3)),
        *(("device_get_attribute", 5, selector) for selector in (*cudla.DevAttributeType, 9)),
        ("mem_register", 5, 0x7000, 64, cudla.AccessPermissionFlags.READ_ONLY_PERM),
        ("mem_unregister", 5, 0x8000),
        *(("module_load_from_memory", 5, *image, 1) for image in [(b"network", 7), (bytearray(b"net"), 3), (None, 0)]),
        *(("module_get_attributes", 6, selector) for selector in (*cudla.ModuleAttributeType, 6, -1)),
        *(("submit_task", 5, tasks, 1, 0x9000, cudla.SubmissionFlags.NOOP) for tasks in (task, task.ptr)),
        ("set_task_timeout_in_ms", 5, 250),
        ("get_last_error", 5),
        ("module_unload", 6, 0),
        ("destroy_device", 5),
        ("check_status", status),
    ]
    for index, (name, *arguments) in enumerate(cases):
        received = []
        with library.answering(lambda call, received=received: received.append(serve(call)) or status):
            found[name, index] = outcome(getattr(cudla, name), *arguments), received
    return found


def plain_members():
    """Without the lists, whose addresses differ, and the fences, which NVIDIA's package cannot set."""
    return every_member("cudla", {"input_tensor", "output_tensor", "dev_ptrs", "pre_fences", "eof_fences"})


def address_lists():
    cudla, found = load("cudla"), {}
    for cls, name in (cudla.Task, "input_tensor"), (cudla.Task, "output_tensor"), (cudla.SignalEvents, "dev_ptrs"):
        item = cls()
        steps = [outcome(getattr, item, name)]
        for value in [1, 2, 3], (-1,), [], range(4):
            steps += [outcome(setattr, item, name, value), outcome(getattr, item, name)]
        getattr(item, name)[1] = 9
        steps += [outcome(getattr, view, name) for view in (item, cls.from_ptr(item.ptr))]
        found[name] = steps, numpy.asarray(getattr(item, name)).dtype.str
    return found

"""Scenarios for the Cython-level modules."""

import ctypes
import importlib
import os
import struct
import sys

import fake
from served import MAJOR

from . import outcome

LIBRARIES = "driver runtime nvrtc nvjitlink nvvm nvfatbin cufile nvml".split() + ["cudla"] * (MAJOR == 13)

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def capsules_of(library):
    return importlib.import_module(f"cuda.bindings.cy{library}").__pyx_capi__


def address_of(library, name):
    capsule = capsules_of(library)[name]
    return _pointer_of(capsule, _name_of(capsule))


def signatures(libraries):
    return {
        library: {name: _name_of(capsule).decode() for name, capsule in capsules_of(library).items()}
        for library in libraries
    }


def functions_reached(names):
    """Calls each capsule with 64 different addresses. Returns the fake's function and which of them that got."""
    cells, reached = (ctypes.c_uint64 * 64)(), {}
    addresses = [ctypes.addressof(cells) + 8 * index for index in range(64)]
    starts = [address.to_bytes(8, "little")[:2] for address in addresses]
    for library, functions in names.items():
        stand_in = fake.load(library)
        for name in functions:
            function = ctypes.PYFUNCTYPE(None, *[ctypes.c_uint64] * 64)(address_of(library, name))
            with stand_in.answering() as calls:
                function(*addresses)
            (call,) = calls
            kinds = [stand_in.header.builtin_of(item.type) for item in call.parameters]
            got = [call.raw(index) for index, kind in enumerate(kinds) if kind not in ("float", "double")]
            reached[name] = call.symbol, [starts.index(raw[:2]) if raw[:2] in starts else len(raw) for raw in got]
    return reached


def inspected(libraries):
    """The keys of _inspect_function_pointers(), each with its address counted from a place in the fake."""
    found = {}
    for library in libraries:
        start = ctypes.addressof(ctypes.c_void_p.in_dll(fake.load(library).library, "fake_hook"))
        module = importlib.import_module(f"cuda.bindings._internal.{library}")
        found |= {key: address and address - start for key, address in module._inspect_function_pointers().items()}
    return found


def use_consumer(folder):
    """Checks every function of cython/consumer.pyx, as built in `folder`, on fakes and real libraries."""
    driver, nvml, cufile = map(fake.load, ("driver", "nvml", "cufile"))
    sys.path.insert(0, folder)
    import consumer

    with driver.answering(lambda call: call.write("dptr", 0x7F00 + call["bytesize"]) or 2):
        assert consumer.allocate(5) == (2, 0x7F05)
    # The value that announces an exception is also an ordinary status.
    with driver.answering(lambda call: 500):
        assert consumer.allocate(5) == (500, 0)
    with driver.answering() as calls:
        assert consumer.register_buffer(7)
    assert calls[0]["buffer"] == 7
    configs = []
    with driver.answering(lambda call: configs.append(call.read("config"))):
        consumer.launch(9)
    assert struct.unpack("I28xP8xI4x", configs[0]) == (9, 2, 1)
    with nvml.answering(lambda call: call.write("memory", struct.pack("I4Q", 0, 10, 20, 30, 40))):
        assert consumer.memory_in_use() == 40
    with cufile.answering(lambda call: struct.pack("ii", 5011, 2)):
        assert consumer.open_cufile() == (5011, 2)
    assert b".entry fill" in consumer.compile_source(b'extern "C" __global__ void fill() {}')
    assert consumer.create_program()
    # Given the wheels of both versions, NVIDIA's package loads 13's.
    major = 13 if os.environ["CULEAN"] == "off" else MAJOR
    assert (consumer.linker_major(), consumer.fatbin_major()) == (major, major)
    assert consumer.runtime_facts() == (5, 16, major, b"cudaErrorMemoryAllocation")


def failures_of_consumer(folder):
    """What the consumer raises when no library can be found and the driver is too old for a function."""
    fake.load("driver").set_version(11000)
    pathfinder = importlib.import_module("cuda.pathfinder")

    importlib.import_module("culean._libraries").locate = lambda name, *_: pathfinder.DynamicLibNotFoundError(name)
    sys.path.insert(0, folder)
    import consumer

    names = ("open_cufile", "create_program", "linker_major", "fatbin_major")
    outcomes = {name: outcome(getattr(consumer, name)) for name in names}
    return outcomes | {"compile_source": outcome(consumer.compile_source, b""), "launch": outcome(consumer.launch, 1)}

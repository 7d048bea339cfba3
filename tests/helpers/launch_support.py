"""For the tests of Kernel: a model of the driver on top of the fake, and a stand-in for each kind of array."""

import collections
import contextlib
import ctypes
import itertools
import struct
import sys
import threading
import types

import culean
import numpy as np

CONTEXT, FUNCTION, KERNEL = 0xC0, 0xF0, 0xE0
DEVICE = 1  # not 0, which a forgotten field would equal
PRIMARY = 0xD0  # plus a device's number: its primary context
LEGACY, ADDRESS = 1, 0x7F00_0000_1000
INVALID_VALUE, INVALID_CONTEXT, INVALID_HANDLE = 1, 201, 400
# By CUdevice_attribute: an H100's limits on blocks, grids, registers and shared memory, its size and its architecture.
_DEVICE_FACTS = {1: 1024, 2: 1024, 3: 1024, 4: 64, 5: 2**31 - 1, 6: 65535, 7: 65535, 12: 65536, 97: 232448}
_DEVICE_FACTS |= {16: 132, 75: 9, 76: 0}
PTX = b".version 8.0\n.entry work() {}\n"
_libraries = itertools.count(0x1000)
_TEXTS = {"name": ctypes.create_string_buffer(b"work"), "error": ctypes.create_string_buffer(b"CUDA_ERROR_FAKE")}


class Driver:
    """Answers as driver 580 was seen to. `work` lists what was queued or waited for, in order."""

    def __init__(self):
        self.sizes, self.launches, self.work, self.calls = [], [], [], []
        self.memory = (2, 0, DEVICE)  # a pointer's memory type, whether it is managed, and its device
        self.capturing, self.failing, self.attributes = set(), {}, {}
        self.events, self.variable = {}, ctypes.create_string_buffer(16)
        self.contexts = {threading.get_ident(): [CONTEXT]}
        self.stream_contexts = {}  # for those that are not CONTEXT's
        self.memory_context = self.device_address = 0
        self.loaded, self.retained, self.kernel_attributes = {}, collections.Counter(), {}
        self.function_facts = {0: 1024, 1: 1024, 4: 32, 8: 48128}  # by CUfunction_attribute

    def program_kernel(self, signature, *sizes):
        return self.kernel(signature, *sizes, make=lambda _, text: culean.load(PTX).kernel("work", text))

    def kernel(self, signature, *sizes, make=None):
        self.sizes = sizes or [8] * (signature.count(",") + bool(signature))
        kernel = (make or culean.Kernel)(FUNCTION, signature)
        self.calls.clear()
        return kernel

    @property
    def stack(self):
        return self.contexts.setdefault(threading.get_ident(), [0])

    def __call__(self, call):
        return self.failing.get(call.name) or getattr(self, call.name)(call)

    def cuGetErrorName(self, call):
        call.write(1, ctypes.addressof(_TEXTS["error"]))

    def cuGetErrorString(self, call):
        return INVALID_VALUE

    def cuCtxGetCurrent(self, call):
        call.write(0, self.stack[-1])

    def cuCtxGetDevice(self, call):
        context = self.stack[-1]
        return call.write(0, context - PRIMARY if context >= PRIMARY else DEVICE) if context else INVALID_CONTEXT

    def cuInit(self, call):
        pass

    def cuDriverGetVersion(self, call):
        call.write(0, 13000)

    def cuDeviceGet(self, call):
        call.write(0, call[1])

    def cuCtxSetCurrent(self, call):
        self.stack[-1] = call[0]

    def cuDevicePrimaryCtxRetain(self, call):
        self.retained[call[1]] += 1
        call.write(0, PRIMARY + call[1])

    def cuDevicePrimaryCtxRelease(self, call):
        self.retained[call[0]] -= 1

    def cuStreamGetCtx(self, call):
        call.write(1, self.stream_contexts.get(call[0], CONTEXT))

    def cuLibraryLoadData(self, call):
        handle = next(_libraries)
        self.loaded[handle] = ctypes.string_at(call[1])[:4]
        call.write(0, handle)

    def cuLibraryUnload(self, call):
        del self.loaded[call[0]]

    def cuThreadExchangeStreamCaptureMode(self, call):
        pass

    def cuLibraryGetKernel(self, call):
        return call.write(0, KERNEL) if ctypes.string_at(call[2]).startswith((b"work", b"_Z")) else 500

    def cuLibraryGetGlobal(self, call):
        """Each variable is `variable`."""
        call.write(0, ctypes.addressof(self.variable))
        call.write(1, len(self.variable))

    def cuMemcpyAsync(self, call):
        self.work.append(f"copy {call[2]} bytes on {call[3]}")
        self.copied = call[0], call[1]

    def cuMemcpyHtoDAsync(self, call):
        self.cuMemcpyAsync(call)
        ctypes.memmove(call[0], call[1], call[2])

    cuMemcpyDtoHAsync = cuMemcpyHtoDAsync

    def cuKernelGetAttribute(self, call):
        call.write(0, self.kernel_attributes.get((call[3], call[1]), self.function_facts[call[1]]))

    def cuKernelSetAttribute(self, call):
        self.kernel_attributes[call[3], call[0]] = call[1]

    def cuOccupancyMaxActiveBlocksPerMultiprocessor(self, call):
        call.write(0, 2)

    def cuOccupancyMaxPotentialClusterSize(self, call):
        call.write(0, 16)

    def cuCtxPushCurrent(self, call):
        self.stack.append(call[0])

    def cuCtxPopCurrent(self, call):
        call.write(0, self.stack.pop())

    def cuKernelGetFunction(self, call):
        return call.write(0, FUNCTION) if call[1] == KERNEL else INVALID_HANDLE

    def cuFuncGetName(self, call):
        return call.write(0, ctypes.addressof(_TEXTS["name"])) if call[1] == FUNCTION else INVALID_HANDLE

    def cuFuncGetParamInfo(self, call):
        return call.write(3, self.sizes[call[1]]) if call[1] < len(self.sizes) else INVALID_VALUE

    def cuFuncGetAttribute(self, call):
        call.write(0, self.function_facts.get(call[1], 0))

    def cuFuncSetAttribute(self, call):
        self.attributes[call[1]] = call[2]

    def cuDeviceGetAttribute(self, call):
        call.write(0, _DEVICE_FACTS[call[1]])

    def cuPointerGetAttributes(self, call):
        answers = dict(zip((2, 8, 9, 1, 3), (*self.memory, self.memory_context, self.device_address), strict=True))
        for attribute, place in zip(call.numbers(1, call[0]), call.numbers(2, call[0]), strict=True):
            (ctypes.c_uint64 if attribute in (1, 3) else ctypes.c_int).from_address(place).value = answers[attribute]

    def cuStreamIsCapturing(self, call):
        call.write(1, int(call[0] in self.capturing))

    def cuEventCreate(self, call):
        self.events[id(call)] = None
        call.write(0, id(call))

    def cuEventRecord(self, call):
        self.events[call[0]] = call[1]

    def cuStreamWaitEvent(self, call):
        self.work.append(f"{call[0]} waits for {self.events[call[1]]}")

    def cuEventDestroy(self, call):
        del self.events[call[0]]

    def cuStreamSynchronize(self, call):
        self.work.append(f"the host waits for {call[0]}")

    def cuCtxSynchronize(self, call):
        self.work.append("the host waits for all")

    def cuLaunchKernelEx(self, call):
        *shape, shared, stream, first, count = struct.unpack_from("7IPPI", call.read(0))
        size = call.fake.numbers["sizeof(CUlaunchAttribute)"]
        items = struct.iter_unpack(f"I4x3I{size - 20}x", ctypes.string_at(first, count * size))
        attributes = {key: tuple(value) for key, *value in items}
        return self.launch(call[1], shape, shared, self.arguments_at(call[2]), attributes, stream)

    def arguments_at(self, address):
        places = (ctypes.c_void_p * len(self.sizes)).from_address(address)
        return [ctypes.string_at(place, size) for place, size in zip(places, self.sizes, strict=True)]

    def launch(self, handle, shape, shared, arguments, attributes, stream):
        assert handle in (FUNCTION, KERNEL)
        context = self.stack[-1] if stream <= 2 else self.stream_contexts.get(stream, CONTEXT)
        if not context or (handle == FUNCTION and context != CONTEXT):
            return INVALID_HANDLE if context else INVALID_CONTEXT
        numbers = [int.from_bytes(item, "little") for item in arguments]
        launch = {"shape": shape, "shared": shared, "stream": stream, "arguments": arguments, "numbers": numbers}
        self.launches.append(types.SimpleNamespace(**launch, attributes=attributes, context=context))
        self.work.append(f"launch on {stream}")
        return None


@contextlib.contextmanager
def modelled(fake_driver, kind=Driver):
    model = kind()
    with fake_driver.answering(model) as model.calls:
        yield model
    assert not model.events
    assert all(len(stack) == 1 for stack in model.contexts.values())


class Array:
    """Strides are in elements. `device` is DLPack's (type, number)."""

    def __init__(self, dtype="float32", shape=(4,), strides=None, *, address=ADDRESS, **facts):
        self.dtype, self.shape, self.address = np.dtype(dtype), shape, address
        self.steps = strides or tuple(int(np.prod(shape[i + 1 :])) for i in range(len(shape)))
        self.strides = tuple(step * self.dtype.itemsize for step in self.steps)
        vars(self).update({"device": (2, DEVICE), "readonly": False, "stream": None, "flags": 0, "major": 1, **facts})
        self.exports = self.releases = 0
        self._managed = ctypes.create_string_buffer(80)
        self._sizes = (ctypes.c_int64 * (2 * len(shape)))(*shape, *self.steps)

    def tensor(self):
        """A DLTensor, with part of the address in its offset."""
        code, first, offset = "iuf--cb".index(self.dtype.kind), ctypes.addressof(self._sizes), min(self.address, 16)
        element = getattr(self, "element", (code, 8 * self.dtype.itemsize, 1))  # DLPack's code, bits and lanes
        head = self.address - offset, *self.device, len(self.shape), *element
        return struct.pack("PiiiBBHPPQ", *head, first, first + 8 * len(self.shape), offset)

    def managed(self):
        self.exports += 1
        head = struct.pack("IIPPQ", self.major, 0, id(self), _address(_release), self.flags | self.readonly)
        self._managed.raw = head + self.tensor()  # in place, since an earlier export may not have been released
        return ctypes.addressof(self._managed)

    def interface(self):
        data = (self.address, self.readonly)
        return {"shape": self.shape, "strides": self.strides, "typestr": self.dtype.str, "data": data, "version": 2}


def _address(function):
    return ctypes.cast(function, ctypes.c_void_p).value


def _api(name, result, *parameters):
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


_new_capsule = _api("PyCapsule_New", ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
_Export = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)


@ctypes.PYFUNCTYPE(None, ctypes.POINTER(ctypes.py_object))
def _release(managed):
    managed[1].releases += 1


@_Export
def _export_managed(array, out):
    ctypes.c_void_p.from_address(out).value = array.managed()
    return 0


@_Export
def _describe(array, out):
    ctypes.memmove(out, array.tensor(), 48)
    return 0


current_streams = {}  # by library: "exchange", "torch" or "cupy". A key (library, device) adds a device to DEVICE.
_tables = []


def exchange_table(library, describes=True, newer=False):
    @ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.POINTER(ctypes.c_void_p))
    def current_stream(kind, device, out):
        known = (kind, device) == (2, DEVICE) or (library, device) in current_streams
        out[0] = current_streams.get(library, 0) if known else 0xBAD
        return 0

    functions = 0, _address(_export_managed), 0, _address(_describe) * describes, _address(current_stream)
    tables = [ctypes.create_string_buffer(struct.pack("IIP5P", 1, 3, 0, *functions))]
    if newer:
        tables.append(ctypes.create_string_buffer(struct.pack("IIP5P", 2, 0, ctypes.addressof(tables[0]), *[0] * 5)))
    _tables.append((tables, current_stream))
    return _new_capsule(ctypes.addressof(tables[-1]), b"dlpack_exchange_api", None)


class Exchange(Array):
    __dlpack_c_exchange_api__ = exchange_table("exchange")


class ManagedExchange(Array):
    """Its first table is of a later major version, and the older one lacks the optional function."""

    __dlpack_c_exchange_api__ = exchange_table("exchange", describes=False, newer=True)


class _Payload:
    __slots__ = ("implementation",)  # where a real tensor points at its TensorImpl


_LAZY_KEYS = {"": 0, "conj": 1 << 20, "neg": 1 << 21}


class Torch(_Payload, Array):
    """`offset` is in elements, `stored` in bytes. Two bytes objects play its TensorImpl and its StorageImpl."""

    __dlpack_c_exchange_api__ = exchange_table("torch")
    lazy, offset, stored, questions, counter = "", 0, 1 << 20, 0, None
    _version = property(lambda self: self.counter[2])
    data = property(lambda self: Torch())

    def __init__(self, *arguments, **facts):
        super().__init__(*arguments, **facts)
        self.base, self.keys = self.address - self.offset * self.dtype.itemsize, 0x5A5A5 | _LAZY_KEYS[self.lazy]
        self.storage = struct.pack("QQ", self.base, self.stored)
        self.counter = self.counter or (ctypes.c_uint32 * 6)()
        self.implementation = struct.pack("QQQ", id(self.storage), ctypes.addressof(self.counter), self.keys) + bytes(
            200
        )
        self._cdata = id(self.implementation)

    def detach(self):
        return Torch(counter=self.counter)

    def is_conj(self):
        self.questions += 1
        return self.lazy == "conj"

    def is_neg(self):
        return self.lazy == "neg"

    def untyped_storage(self):
        facts = {"_cdata": id(self.storage), "data_ptr": lambda: self.base, "nbytes": lambda: self.stored}
        return types.SimpleNamespace(**facts, device=types.SimpleNamespace(type="cuda"))

    def numel(self):
        return int(np.prod(self.shape))

    def size(self):
        return self.shape

    def stride(self):
        return self.steps

    def storage_offset(self):
        return self.offset

    def element_size(self):
        return self.dtype.itemsize

    def is_inference(self):
        return False


class TorchStream:
    """Its handle is a hundred more than its number."""

    def __init__(self, stream_id, device_index=DEVICE, device_type=1):
        self.stream_id, self.device_index, self.device_type = stream_id, device_index, device_type
        self.device = types.SimpleNamespace(type=["cpu", "cuda"][device_type])
        self.cuda_stream = stream_id and 100 + stream_id


class _Keys(int):
    raw_repr = int.__index__


def _raise_version(tensor):
    tensor.counter[2] += 1


def _torch_modules():
    space = types.SimpleNamespace
    guards = "DisableTorchFunction", "_DisableTorchDispatch", "_DisableFuncTorch"
    core = space(**dict.fromkeys(guards, contextlib.nullcontext))
    core.DispatchKey, core.DispatchKeySet = space(Conjugate=_LAZY_KEYS["conj"], Negative=_LAZY_KEYS["neg"]), _Keys
    core.DispatchKey.ADInplaceOrView = 1
    core._dispatch_keys = lambda tensor: _Keys(tensor.keys)
    cuda = {"is_initialized": lambda: "torch" in current_streams, "Stream": TorchStream}
    cuda["current_stream"] = lambda device: space(cuda_stream=current_streams["torch"])
    torch = {"Tensor": Torch, "Stream": TorchStream, "_C": core, "cuda": space(**cuda), "uint8": "u1"}
    torch["frombuffer"] = lambda data, dtype: Torch(dtype, (len(data),), stored=len(data))
    torch["autograd"] = space(graph=space(increment_version=_raise_version))
    torch["inference_mode"] = contextlib.nullcontext
    return {"torch": torch, "torch.cuda": cuda}


class Cupy(Array):
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.itemsize * int(np.prod(self.shape)))
    data = property(lambda self: types.SimpleNamespace(ptr=self.address, device_id=self.device[1]))


class FlaggedCupy(Cupy):
    _c_contiguous = property(lambda self: self.steps == Array(shape=self.shape).steps)


class Interface(Array):
    changes = ()

    @property
    def __cuda_array_interface__(self):
        return {**self.interface(), "version": 3, "stream": self.stream, **dict(self.changes)}


class Capsule(Array):
    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, *, stream, max_version):
        assert max_version[0] == 1
        self.told = stream
        self.capsule = _new_capsule(self.managed(), b"dltensor_versioned", None)
        return self.capsule


class OldCapsule(Capsule):
    """As JAX's arrays are: an unversioned capsule, and an interface that names no stream."""

    __cuda_array_interface__ = property(Array.interface)

    def __dlpack__(self, *, stream):
        self.told = stream
        self._managed.raw = self.tensor() + bytes(16)
        return _new_capsule(ctypes.addressof(self._managed), b"dltensor", None)


class Buffer(Capsule):
    pass


def _cupy_stream(device):
    if isinstance(current_streams.get("cupy"), Exception):
        raise current_streams["cupy"]
    return types.SimpleNamespace(ptr=current_streams.get("cupy", 0) if device == DEVICE else 0xBAD)


def install_libraries(monkeypatch):
    """Makes the stand-ins the classes of the libraries that Kernel knows by name.

    torch counts as using CUDA once `current_streams` has an entry for it.
    """
    current_streams.clear()
    libraries = {
        **_torch_modules(),
        "cupy": {"ndarray": Cupy},
        "cupy.cuda": {"get_current_stream": _cupy_stream},
        "cuda.core": {"Buffer": Buffer},
    }
    for name, members in libraries.items():
        monkeypatch.setitem(sys.modules, name, types.ModuleType(name))
        vars(sys.modules[name]).update(members)

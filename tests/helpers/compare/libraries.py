"""Scenarios for nvjitlink, nvvm, nvfatbin and cufile: their names, and every function on the fake library."""

import ctypes
import inspect
import os
import struct

import fake
from served import MAJOR

from generator.parse.ctype import Pointer, is_const

from . import outcome
from .status import load

CODE, OPTIONS = b"some code\0", ["-first", b"-second"]
ADDRESS = 1 << 16  # the least that host memory may have
OUTPUT = b"output\0"
WORDS = ctypes.create_string_buffer(b"from the library")
MEMORY = (ctypes.c_uint64 * 1024)(2)
# What goes to the parameters that take no plain number. Any other gets one that tells its position.
ARGUMENTS = {
    "options": OPTIONS,
    "num_options": 2,
    "options_count": 2,
    **dict.fromkeys(["data", "code"], CODE),
    **{name: f"{name} \N{GREEK SMALL LETTER ALPHA}" for name in ("name", "file_name", "arch", "identifier")},
    "options_cmd_line": "-O3",
    "size": len(CODE),
    "len": 32,
    "status": 5022,
}
OUTPUTS = {"log", "cubin", "ptx", "ltoir", "buffer"}
CUFILE_POINTERS = {"descr", "iocbp", "props", "stats", "desc_str", "size_values", "count_values"}


def public(module):
    return {name: value for name, value in vars(module).items() if name[0] != "_"}


def surface(name):
    found = {}
    for key, value in public(load(name)).items():
        if hasattr(value, "__members__"):
            found[key] = [(label, member.name, int(member)) for label, member in value.__members__.items()]
        elif isinstance(value, type):
            is_error = issubclass(value, Exception)
            found[key] = is_error or sorted(item for item in dir(value) if item[0] != "_" or item == "__len__")
        elif callable(value):
            found[key] = [(item.name, item.default) for item in inspect.signature(value).parameters.values()]
        else:
            found[key] = value.names, [str(field) for field in value.fields.values()], value.itemsize
    return found


def argument(module, function, name, position):
    if module.__name__.endswith("cufile"):
        if name in CUFILE_POINTERS or (name, function) == ("nr", "batch_io_get_status"):
            return ctypes.addressof(MEMORY)
        if name == "iov":
            return module.IOVec.from_buffer(struct.pack("4Q", 0x1000, 10, 0x2000, 20))
    elif name in OUTPUTS:
        return CODE if "add_module" in function else bytearray(b"." * 16)
    return ARGUMENTS.get(name, ADDRESS + position if name.endswith("_p") or name == "timeout" else 100 + position)


def seen(call, parameter):
    """What the library finds in an argument, without the addresses that differ between processes."""
    name, header = parameter.name, call.fake.header
    if not isinstance(parameter.type, Pointer):
        return call[name]
    if name == "options":
        return [ctypes.string_at(address) for address in call.numbers(name, 2)]
    if name == "iov":
        return call.read(name, call["iovcnt"])
    if call[name] < 2 * ADDRESS:
        return call[name]
    if name == "stats" or call[name] == ctypes.addressof(MEMORY):
        return "the caller's memory"
    if is_const(parameter.type.target):
        return ctypes.string_at(call[name])
    return call.numbers(name) if "Destroy" in call.name and header.is_opaque(parameter.type.target) else "output"


def answer(call, status):
    header = call.fake.header
    for index, parameter in enumerate(call.parameters):
        target = getattr(parameter.type, "target", None)
        if not target or is_const(target) or call[index] < 2 * ADDRESS or call[index] == ctypes.addressof(MEMORY):
            continue
        if header.builtin_of(target) in ("void", "char"):
            ctypes.memmove(call[index], OUTPUT, len(OUTPUT))
        elif header.is_opaque(target) or header.builtin_of(target):
            call.write(index, 1 if header.builtin_of(target) == "bool" else len(OUTPUT) + index - 1)
    result = header.spell(call.fake.signatures[call.symbol].result)
    if "char" in result:
        return ctypes.addressof(WORDS)
    return {"void": None, "long": 3, "ssize_t": 4096, "CUfileError_t": struct.pack("ii", status, 2)}.get(result, status)


def result_of(function, arguments):
    try:
        return repr(function(**arguments))
    except Exception as error:
        return type(error).__name__, getattr(error, "status", None), getattr(error, "cuda_error", None)


def calls(name, status):
    """Calls every function, by keyword, on a library that answers with this status."""
    library, module, found = fake.load(name), load(name), {}
    for key, function in public(module).items():
        if isinstance(function, type) or not callable(function):
            continue
        names = inspect.signature(function).parameters
        arguments = {item: argument(module, key, item, position) for position, item in enumerate(names)}
        received = []

        def handler(call, key=key, received=received):
            # culean asks for an output's size first, and for the words that go with a status.
            is_ours = (call.name.endswith("Size") and not key.endswith("size")) or (
                call.name.endswith("ErrorString") and key != "get_error_string"
            )
            if not is_ours:
                received.append((call.name, [seen(call, parameter) for parameter in call.parameters]))
            return answer(call, 0 if is_ours else status)

        with library.answering(handler):
            found[key] = (
                result_of(function, arguments),
                received,
                [bytes(item) for item in arguments.values() if isinstance(item, bytearray)],
            )
    return found


def cufile_structs():
    """Every member of every struct, read from known bytes, and the ways in which programs fill them in."""
    import numpy

    cufile, found = load("cufile"), {}

    def read(value):
        if hasattr(value, "ptr"):
            return type(value).__name__, ctypes.string_at(value.ptr, 16)
        return outcome(lambda: value)

    for name, cls in public(cufile).items():
        if hasattr(cls, "from_ptr"):
            dtype = next(v for k, v in public(cufile).items() if k.replace("_", "") == f"{name.lower()}dtype")
            for count in (1, 3) if hasattr(cls, "__len__") else (1,):
                item = cls.from_buffer(numpy.random.default_rng(1).bytes(count * dtype.itemsize))
                nested = ("u", "handle") if count == 1 else ()
                found |= {(name, count, key): read(getattr(item, key)) for key in dtype.names if key not in nested}
    descr, params, statistics = cufile.Descr(), cufile.IOParams(2), b""
    descr.type, descr.handle.fd = cufile.FileHandleType.OPAQUE_FD, 7
    params.mode, params.u.batch.file_offset = cufile.BatchMode.BATCH, [4096, 8192]
    params[1].u.batch.size_, params[1].cookie, params[0].u["batch"]["dev_ptr_base"] = 512, -9, 0x7F00
    if MAJOR == 13:
        (statistics := cufile.PerGpuStats()).uuid = range(16)
    found["filled"] = ctypes.string_at(descr.ptr, 24), ctypes.string_at(params.ptr, 128), bytes(statistics)
    found["read back"] = descr.handle["fd"].tolist(), bool(params[1].u.batch.size_ == 512)
    return found


def utils_answers():
    utils, driver, found = load("utils"), load("driver"), {}
    for version in (f"{major}.{minor}" for major in range(11) for minor in range(11)):
        found[version] = outcome(utils.get_minimal_required_cuda_ver_from_ptx_ver, version)
    for text in ("", " ", "0", "-0", "00", "0x0", " 2 ", "0.0", "TRUE", "False", "yes", "No", "on", "off", "n", "junk"):
        os.environ["SETTING"] = text
        found["SETTING", text] = [utils.envvar_bool("SETTING", default) for default in (False, True)]
    found["unset"] = utils.envvar_bool("NO_SUCH_SETTING"), utils.envvar_bool("NO_SUCH_SETTING", default=True)
    for option in ("-arch=compute_90", "-arch=compute_120", "-arch=compute_35", "-g", "-opt=7", "-no-such-option"):
        found[option] = utils.check_nvvm_compiler_options([option])
    for name in ("CUcontext", "CUstream", "CUevent", "CUgraphExec", "CUlinkState", "CUdevice", "CUdeviceptr"):
        found[name] = outcome(utils.get_cuda_native_handle, getattr(driver, name)(5))
    return found

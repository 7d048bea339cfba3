"""Small helpers that many tests share."""

import ctypes
import gc
import subprocess
import sys
import textwrap
import threading
import time

from compare import HELPERS, environment

# The pages of the manual whose code needs a GPU.
GPU_PAGES = [HELPERS.parents[1] / name for name in ("README.md", "docs/guide.md", "docs/kernel.md", "docs/batch.md")]
HostFunction = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def ok(result):
    """The outputs of a successful call in the status dialect: None, the only one, or a tuple."""
    status, *outputs = result
    assert status == 0, result
    return None if not outputs else outputs[0] if len(outputs) == 1 else tuple(outputs)


def empty_caches():
    """CPython's cache of attribute lookups keeps up to 4,096 names, and how many depends on their addresses."""
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    gc.collect()


def live_blocks():
    empty_caches()
    return sys.getallocatedblocks()


def is_released(watched, seconds=5):
    """Releases are queued for the main thread, which takes them up between two bytecodes."""
    deadline = time.monotonic() + seconds
    while watched() is not None and time.monotonic() < deadline:
        time.sleep(0.001)
    return watched() is None


def is_kept(watched):
    return not is_released(watched, seconds=0.2)


class Recording:
    def __init__(self, seen):
        self.seen = seen

    def __call__(self, *arguments):
        self.seen.append(arguments)


def run_on_another_thread(function, data):
    thread = threading.Thread(target=HostFunction(function), args=(data,))
    thread.start()
    thread.join()


def shared_library(path, source):
    """Compiles C to a library whose soname is its file's name. Returns the path as a str."""
    from generator.parse.toolkits import compiler

    flags = ["-shared", "-fPIC", "-pthread", "-static" if sys.platform == "win32" else f"-Wl,-soname,{path.name}"]
    subprocess.run([*compiler(), *flags, "-xc", "-", "-o", path], input=source, text=True, check=True)
    return str(path)


def from_device(pointer, dtype, count=1):
    import numpy
    from cuda.bindings import driver

    values = numpy.empty(count, dtype)
    ok(driver.cuCtxSynchronize())
    ok(driver.cuMemcpyDtoH(values, pointer, values.nbytes))
    return values.tolist()


def compile_cubin(source, architecture, *options, name="test.cu"):
    from cuda.bindings import nvrtc

    program = ok(nvrtc.nvrtcCreateProgram(source, name, 0, [], []))
    options = [f"--gpu-architecture={architecture}", *options]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    log = bytearray(ok(nvrtc.nvrtcGetProgramLogSize(program)))
    ok(nvrtc.nvrtcGetProgramLog(program, log))
    assert status == 0, log.decode()
    cubin = bytearray(ok(nvrtc.nvrtcGetCUBINSize(program)))
    ok(nvrtc.nvrtcGetCUBIN(program, cubin))
    ok(nvrtc.nvrtcDestroyProgram(program))
    return bytes(cubin)


def python(code, side="culean", check=True, **settings):
    """Runs code in a new interpreter that can import the tests' helpers. Returns the finished process."""
    command = [sys.executable, "-c", textwrap.dedent(code)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=environment(side, **settings))
    assert not check or done.returncode == 0, f"exit {done.returncode}\n{done.stdout}{done.stderr}"
    return done

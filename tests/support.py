"""Small helpers that many tests share."""

import gc
import subprocess
import sys
import textwrap

from compare import environment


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


def compile_cubin(source, architecture, *options):
    from cuda.bindings import nvrtc

    program = ok(nvrtc.nvrtcCreateProgram(source, "test.cu", 0, [], []))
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

"""Runs actions with each of their allocations failing in turn, and over and over to see what they leave behind."""

import copy
import ctypes
import functools
import gc
import inspect
import random
import sys
import warnings

import batch_support
import culean
import fake
import launch_support as support
import numpy as np
import pytest
from support import empty_caches

from .allocator import allocations, hooked, raised
from .arguments import Arguments
from .surface import run_of, surfaces, visible

TIMES, STARVED = 100, 3  # how often an action runs undisturbed, and with each allocation failing
# What these are given lives until the library lets go of it, which a fake never does.
_KEEPERS = ("keep", "listen", "update_executable", "user_object", "load_library", "recapture", "change_node")


def _parts(value):
    """The value and its items, without those that all of Python shares."""
    if isinstance(value, list | tuple):
        return [part for item in value for part in _parts(item)] + [value] * bool(value)
    is_shared = value is None or type(value) in (bool, str) or (type(value) is int and -6 < value < 257)
    return [] if is_shared else [value]


class Audit:
    """`faults` has a line for each action that misbehaved."""

    def __init__(self):
        self.faults, self.calls, self.failures = [], 0, 0
        allocations()
        gc.disable()
        gc.freeze()

    def starve(self, label, action, *args):
        """Returns how many allocations the action makes."""
        usual = raised(allocations().fail_at(1 << 40, action, args)[1])
        for position in range(10_000):
            reached, outcome = allocations().fail_at(position, action, args)
            if raised(outcome) not in (usual, MemoryError if reached else usual):
                self.faults.append(f"{label} gave {outcome!r} when allocation {position} failed")
            if not reached:
                self.failures += position
                return position
        raise AssertionError(f"{label} allocates without end")

    def _leak(self, action, args, allocated, settle):
        parts = _parts(args)
        settle()
        counts = list(map(sys.getrefcount, parts))
        before = allocations().blocks()
        allocations().repeat(TIMES, action, args)
        for position in range(allocated * STARVED):
            allocations().fail_at(position % allocated, action, args)
        settle()
        self.calls += TIMES
        if allocations().blocks() - before >= STARVED:
            return "memory"
        return counts != list(map(sys.getrefcount, parts)) and "references"

    def check(self, label, action, *args):
        """Emptying the caches takes long, so that is done only where something seems to have grown."""
        allocated = self.starve(label, action, *args)
        for settle in (lambda: None, empty_caches, empty_caches):
            if not (leak := self._leak(action, args, allocated, settle)):
                return
        self.faults.append(f"{label} leaks {leak}")

    def summary(self):
        return {"faults": self.faults, "calls": self.calls, "failures": self.failures}


def _audit_function(audit, surface, function, chance):
    action, values = getattr(surface.module, function.name), list(Arguments(surface, chance).of(function).values())
    keeps = any(word in run_of(function) for word in _KEEPERS)
    # The second of two destroys is refused, so only the first has the usual outcome.
    allocations().fail_at(1 << 40, action, tuple(values))
    (audit.starve if keeps else audit.check)(function.name, action, *values)
    if values:
        # Everything else has been converted by the time that the last parameter is.
        last = function.arguments.index([item for item in function.parameters if item.is_argument][-1])
        wrong = [*values[:last], object(), *values[last + 1 :]]
        if function.arguments[last].kind.key != "callback_data":
            audit.check(f"{function.name}, refusing,", action, *wrong)
    if function.returns == "status":
        with surface.fake.answering() as calls:
            allocations().fail_at(1 << 40, action, tuple(values))
        names = (function.symbol.name, function.symbol.request)
        for symbol in {call.symbol for call in calls if call.name in names}:
            with hooked(surface.fake, "refuse", list(surface.fake.signatures).index(symbol)):
                audit.check(f"{function.name}, failing,", action, *values)


def _audit_struct(audit, surface, struct, chance):
    cls, arguments = surface.class_of(struct), Arguments(surface, chance)
    target = arguments.fill(cls(), struct)
    audit.check(f"{struct.name}()", cls)
    audit.check(f"copying {struct.name}", cls.__copy__, target)
    audit.check(f"reducing {struct.name}", cls.__reduce__, target)
    audit.check(f"{struct.name}.from_buffer", cls.from_buffer, bytes(memoryview(cls())))
    if len(struct.members) < 6 and surface.size[struct] < 64:
        audit.check(f"repr of {struct.name}", repr, target)
    for member in visible(struct):
        label = f"{struct.name}.{member.name}"
        if member.access != "column":
            value = arguments.member(member)
            audit.check(f"setting {label}", setattr, target, member.name, value)
            if member.access != "value":
                audit.check(f"{struct.name}({member.name}=)", functools.partial(cls, **{member.name: value}))
        audit.check(f"refusing {label}", setattr, target, member.name, [object()])
        if surface.count[member.type] < 64:
            audit.check(f"reading {label}", _read_anew, target, member.name)


def _read_anew(struct, name):
    """A copy has cached no view yet."""
    return getattr(copy.copy(struct), name)


def every_action(name):
    warnings.simplefilter("ignore")
    found = surfaces(name)
    audit, chance = Audit(), random.Random(0)
    for surface in found:
        for function in surface.model.functions:
            _audit_function(audit, surface, function, chance)
        for struct in surface.structs():
            _audit_struct(audit, surface, struct, chance)
        for item in surface.model.types:
            if item.form in ("enum", "handle") and (cls := surface.class_of(item)):
                value = Arguments(surface, chance).value(item)
                audit.check(f"{item.name}()", cls, value)
                audit.check(f"repr of {item.name}", repr, cls(value))
    return audit.summary()


def _settled(array):
    """An array that answers without running Python code, which CPython does not always survive when starved."""
    names = [name for name, value in inspect.getmembers(type(array)) if isinstance(value, property)]
    answers = {name: getattr(array, name) for name in names}
    if isinstance(array, support.Capsule):
        capsule = array.__dlpack__(stream=1, max_version=(1, 0))
        answers["__dlpack__"] = staticmethod(lambda stream, max_version: capsule)
    array.__class__ = type("Settled", (type(array),), answers)
    return array


def _launches(model):
    """Kernels with the arguments of a launch, one for each way of reading them."""
    arrays = [support.Cupy(), support.FlaggedCupy(), *(support.Interface(stream=stream) for stream in (None, 77))]
    for array in (*arrays, support.Interface("int8"), support.Capsule()):
        yield model.kernel("*f32"), [_settled(array)]
    yield model.kernel("f16, c128, i128, bool", 2, 16, 16, 1), [np.float32(1), 1j, -(2**100), np.True_]
    yield model.kernel(", ".join(["u64"] * 300)), [np.uint64(2**63)] * 300


def every_launch():
    audit, stand_in = Audit(), fake.load("driver")
    support.install_libraries(pytest.MonkeyPatch())
    with support.modelled(stand_in) as model, hooked(stand_in, "shield"):
        for kernel, values in _launches(model):
            for keywords in ({}, {"stream": 5, "cluster": [2, 2], "shared": 100_000}):
                audit.starve(repr(kernel), functools.partial(kernel, **keywords), [1, 2], (3,), *values)
            audit.starve(f"making {kernel!r}", type(kernel), support.FUNCTION, kernel.signature)
            audit.starve(f"showing {kernel!r}", repr, kernel)
        text = "x: const *f32[2 * (n + 1)] aligned 16, n: u64"
        audit.starve("parsing", culean._launch.parse_signature, text)
        audit.starve("a length", model.kernel(text), 1, 1, support.Interface(), 1)
        model.failing["cuLaunchKernelEx"] = 1
        with pytest.raises(culean.CudaError):
            kernel(1, 1, *values)
        audit.starve("a failing launch", kernel, 1, 1, *values)
    return audit.summary()


def every_batch():
    def steps(stream, kernel, array):
        batch, x, n = culean.Batch(stream), culean.Slot(array), culean.Slot(1)
        for _ in range(2):
            # Not a `with`, which in some Pythons starts again without end when it cannot allocate.
            batch.__enter__()
            kernel([n, 1], 1, x, array, x, n, 1, stream=batch, shared=n)
            batch.fill(x, n)
            batch.copy(array, x)
            batch.__exit__(None, None, None)
        batch.replay()

    audit, stand_in = Audit(), fake.load("driver")
    support.install_libraries(pytest.MonkeyPatch())
    with support.modelled(stand_in, batch_support.Graphs) as model, hooked(stand_in, "shield"):
        kernel = model.program_kernel(batch_support.SIGNATURE)
        for stream, kind in (None, support.Cupy), (5, support.Interface), (None, support.Capsule):
            audit.starve(f"a batch of {kind.__name__}", steps, stream, kernel, _settled(kind("int32")))
        gc.collect()
        audit.faults += ["a graph is left"] * bool(model.graphs)
    return audit.summary()


def host_functions_on_an_old_driver():
    from cuda.bindings import driver

    audit, stand_in = Audit(), fake.load("driver")
    stand_in.set_version(13000)
    params = driver.CUDA_HOST_NODE_PARAMS(fn=print, userData=[])
    audit.starve("launching", driver.cuLaunchHostFunc, 1, print, [])
    audit.starve("adding", driver.cuGraphAddHostNode, 1, [], 0, params)
    audit.starve("setting", driver.cuGraphHostNodeSetParams, 1, params)
    with hooked(stand_in, "refuse", list(stand_in.signatures).index("PFN_cuGraphAddHostNode_v10000")):
        audit.check("failing to add", driver.cuGraphAddHostNode, 1, [], 0, params)
    return audit.summary()


def planted_faults():
    """What an audit says of actions that are known to be wrong."""
    audit, kept = Audit(), []

    def hide_failure():
        try:
            bytearray(5000)
        except MemoryError:
            raise KeyError from None

    audit.check("hiding", hide_failure)
    audit.check("hoarding", lambda: kept.append(object()))
    audit.check("holding", lambda item: ctypes.pythonapi.Py_IncRef(ctypes.py_object(item)), object())
    return audit.faults

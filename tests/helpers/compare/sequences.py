"""Random sequences of what programs do with structs, handles and enums, in loose forms as well as documented ones.

`plan` writes each sequence as lines of Python and runs it, on the reference's side. `play` runs it on culean's.
"""

import array
import copy
import ctypes
import decimal
import faulthandler
import fractions
import functools
import importlib
import operator
import os
import pickle
import random
import re
import signal

import numpy
from served import MAJOR

from . import members_of

MODULES = {"driver": "d", "runtime": "r", "nvrtc": "c", "_v2.driver": "v", "nvml": "n", "cufile": "f"}
if MAJOR == 12:
    del MODULES["_v2.driver"]
# The reference follows these pointers when they are read, or leaves them to a helper that may be gone.
POINTERS = re.compile(
    r"(?i).*(name|phGraph_out|kernelParams|kernel_params|_version|nvl_?domain|pathName)$|^(dsts|srcs|asBytes)$"
)
# The reference reads a cell that the first does not point at, and writes past a member of the second.
LEFT_OUT = ("CUmemDecompressParams", "TextureDesc_v1")


class Whole:
    def __init__(self, value):
        self.value = value

    def __int__(self):
        return self.value


class Index:
    def __init__(self, value):
        self.value = value

    def __index__(self):
        return self.value


class Bag:
    """Has a length and can be iterated, and nothing more."""

    def __init__(self, items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __iter__(self):
        return iter(self.items)


def namespace():
    found = {short: importlib.import_module(f"cuda.bindings.{name}") for name, short in MODULES.items()}
    tools = (array, copy, ctypes, decimal, fractions, numpy, operator, pickle, Whole, Index, Bag)
    return found | {tool.__name__: tool for tool in tools}


def kind_of(value):
    cls = value if isinstance(value, type) else type(value)
    if hasattr(cls, "__members__"):
        return "enum"
    if hasattr(cls, "getPtr"):
        return "handle" if hasattr(cls, "__int__") else "struct"
    return "raising" if hasattr(cls, "ptr") and hasattr(cls, "from_ptr") else cls.__name__


def members(struct):
    return [name for name in members_of(type(struct)) if name[0] != "_" and name != "ptr" and not POINTERS.match(name)]


def show(value, depth=0):
    """Plain data without addresses. Inner structs go by their members, since their classes are named otherwise."""
    kind = kind_of(value)
    if isinstance(value, type):
        return value.__name__
    if kind in ("enum", "handle"):
        return type(value).__name__, int(value)
    if (
        kind == "raising"
        and hasattr(value, "__len__")
        and len(value) != 1
        and type(value).__name__ != "GpuFabricClique_v1"
    ):
        return [show(item, depth) for item in list(value)[:3]], len(value)
    if kind in ("struct", "raising"):
        return {
            name: attempt(lambda name=name: show(getattr(value, name), depth + 1))
            for name in members(value)
            if depth < 3
        }
    if isinstance(value, list | tuple):
        return kind, [show(item, depth) for item in value]
    if isinstance(value, numpy.ndarray | numpy.generic):
        # The reference gives `unsigned long` only 32 bits there.
        names = [name for name in value.dtype.names or () if name != "ul_val"]
        return {name: show(value[name]) for name in names} if names else repr(value.tolist())
    return repr(value) if isinstance(value, float) else value


def attempt(action):
    try:
        return action()
    except Exception as error:
        return Raised(type(error).__name__)


class Raised(str):
    pass


class Writer:
    """Writes one sequence, and runs it meanwhile to see what it has made."""

    def __init__(self, seed, classes, names):
        self.random, self.classes, self.names, self.lines = random.Random(seed), classes, dict(names), []

    def pick(self, *choices):
        return self.random.choice(choices)

    def number(self):
        value = self.pick(
            0, 1, 2, 3, 7, 100, 127, 128, 255, 256, -1, -128, 2**15, 2**31 - 1, 2**31, 2**32, 2**63, 2**64 - 1
        )
        forms = ["{}"] * 6 + [
            "{}.0",
            "{}.5",
            "bool({})",
            "Whole({})",
            "Index({})",
            "numpy.int64({})",
            "numpy.uint64({})",
        ]
        forms += ["decimal.Decimal({})", "fractions.Fraction({})", "d.cuuint64_t({})", "d.cuuint32_t({})"]
        forms += [
            "d.CUdeviceptr({})",
            "d.CUdevice({})",
            "d.CUresult({})",
            "'{}'",
            "None",
            "d.CUstream({})",
            "r.cudaStream_t({})",
        ]
        return self.pick(*forms).format(value)

    def collection(self, items):
        forms = ["[{}]"] * 3 + [
            "({},)" if items else "({})",
            "Bag([{}])",
            "dict(enumerate([{}])).values()",
            "numpy.array([{}])",
        ]
        return self.pick(*forms).format(", ".join(items))

    def named(self, cls):
        module = cls.__module__.removeprefix("cuda.bindings.")
        return f"{MODULES[module]}.{cls.__name__}"

    def value_like(self, value, place):
        kind = kind_of(value)
        if kind == "enum" and self.pick(1, 1, 0):
            return f"{self.named(type(value))}({int(self.pick(*type(value)))})"
        if kind == "handle" and self.pick(1, 0):
            return f"{self.named(type(value))}({self.pick(0, 5, 2**31 - 1)})"
        if kind in ("struct", "raising"):
            others = [name for name in ("a", "b") if type(self.names.get(name)) is type(value)]
            return self.pick(place, f"type({place})()", "b" + place[1:], "None", *others)
        if kind in ("bytes", "str"):
            size = self.pick(len(value), len(value), len(value), 3, 15, 16, 256)
            codes = [self.pick(65, 66, 0, 127, 200) if self.pick(0, 0, 0, 1) else 67 for _ in range(size)]
            data = repr(bytes(codes))
            return self.pick(
                data,
                data,
                f"bytearray({data})",
                f"memoryview({data})",
                f"{data}.decode('latin-1')",
                self.collection(list(map(str, codes))),
            )
        if kind == "ndarray" and not value.dtype.names and value.ndim == 1:
            return self.pick(self.number(), self.collection([self.pick("1", "2") for _ in value]))
        if kind == "list" and value:
            size = self.pick(*[len(value)] * 5, len(value) + 1, 0)
            return self.collection(
                [
                    self.value_like(value[0], f"{place}[0]")
                    if self.pick(0, 0, 1) or kind_of(value[0]) != "int"
                    else "5"
                    for _ in range(size)
                ]
            )
        if kind == "list":
            item = re.search(r"[Ll]ist\[:py:obj:`~\.(\w+)`", self.doc)
            made = f"{self.module}.{item[1]}()" if item else "5"
            return self.collection([made] * self.pick(0, 1, 2))
        return self.number()

    def emit(self, line):
        self.lines.append(line)
        attempt(lambda: exec(line, self.names))

    def place(self):
        """A member of `a`, at any depth."""
        text, value = "a", self.names["a"]
        while kind_of(value) in ("struct", "raising") and members(value) and (text == "a" or self.pick(1, 1, 1, 0)):
            if hasattr(value, "__len__") and len(value) and self.pick(1, 0):
                text, value = f"{text}[0]", value[0]
            name = self.pick(*members(value))
            docs = "".join(cls.__doc__ or "" for cls in type(value).__mro__[:1])
            self.doc = (
                "".join(re.findall(rf"\n\s*{name} : (.*)", docs)[:1])
                .replace("list[", "List[:py:obj:`~.")
                .replace("]", "`]")
            )
            self.doc = self.doc if "List[" in self.doc else f"List[:py:obj:`~.{self.doc.strip()}`]"
            text, value = f"{text}.{name}", attempt(lambda value=value, name=name: getattr(value, name))
            if kind_of(value) == "list" and value and self.pick(1, 0) and kind_of(value[0]) == "struct":
                text, value = f"{text}[0]", value[0]
        return text, value

    def use_struct(self, cls):
        sizes = ("", "", "1", "2", "size=3", "0", "numpy.int8(2)") if hasattr(cls, "__len__") else ("",)
        self.emit(f"a = {self.named(cls)}({self.pick(*sizes)})")
        self.emit(f"b = {self.named(cls)}()")
        for _ in range(8):
            place, value = self.place()
            if place != "a":
                self.emit(f"{place} = {self.value_like(value, place)}")
                self.emit(f"x = {place}")
            self.emit(self.pick(*(STRUCT_USES if kind_of(cls) == "struct" else RAISING_USES)))
        self.emit("x = a")

    def use_scalar(self, cls):
        is_enum = kind_of(cls) == "enum"
        for name in "ab":
            values = (
                [self.pick("{}", "{}.0", "value={}", "numpy.int64({})").format(int(self.pick(*cls)))] * 3
                if is_enum
                else ["", "5", "init_value=5"]
            )
            self.emit(f"{name} = {self.named(cls)}({self.pick(*values, self.number())})")
        for _ in range(8):
            self.emit(
                "x = " + self.pick(*SCALAR_USES, *(ENUM_USES if is_enum else HANDLE_USES)).replace("N", self.number())
            )

    def write(self):
        cls = self.pick(*self.pick(*self.classes.values()))
        self.module = self.named(cls)[0]
        (self.use_scalar if kind_of(cls) in ("enum", "handle") else self.use_struct)(cls)
        return self.lines


COPIES = ("copy.copy(a)", "copy.deepcopy(a)", "pickle.loads(pickle.dumps(a))")
STRUCT_USES = (
    "x = a == b, a == a, a != b, bool(a), len({a, a, b})",
    "x = type(a)(a.getPtr()).getPtr() == a.getPtr()",
    "x = str(a).split(), repr(a) == str(a)",
    "x = b",
)
RAISING_USES = (
    *(f"x = {text}" for text in COPIES),
    "x = a == b, a != b, a == 5, bool(a)",
    "x = int(a) == a.ptr",
    "x = len(a), a[0], a[-1]",
    "x = a[0:1]",
    "x = list(a)",
    "x = type(a).from_ptr(b.ptr)",
    "x = type(a).from_buffer(bytes(memoryview(b)))",
    "x = a._data.shape",
    "a[0] = numpy.frombuffer(memoryview(b), a._data.dtype)[0]",
)
SCALAR_USES = (
    *COPIES,
    *("a", "int(a)", "bool(a)", "repr(a)", "str(a)", "f'{a}'", "'%d' % a", "operator.index(a)", "hex(a)", "float(a)"),
    *("a == a, a != a", "a == N", "a != N", "N == a", "type(a)(a)", "type(a)(b)", "numpy.array([a], numpy.uint64)"),
    *("ctypes.c_void_p(int(a)).value", "{a: 1}[a]"),
)
HANDLE_USES = (
    "a.__cuda_stream__()",
    "type(a)(_ptr=a.getPtr())",
    "type(a)(7, a.getPtr()), a",
    "type(a)(0, a.getPtr()), a",
)
ENUM_USES = (
    *(
        "a.name, a.value, type(a.value)",
        "a == b, a is b, a < b, hash(a)",
        "a | b, a & b, a + 1, -a, ~a",
        "f'{a:5d}', f'{a!r}'",
    ),
    *("a in type(a), b in type(a)", "N in type(a)", "list(type(a))[0], bool(type(a))", "type(a).__members__[a.name]"),
    *(
        "getattr(type(a), a.name)",
        "repr(type(a)), str(type(a))",
        "numpy.array([a, b])",
        "a.to_bytes(8, 'little', signed=True)",
    ),
    *("a.real, a.conjugate()", "isinstance(vars(a), dict)", "[1, 2][a]", "ctypes.c_int(a).value"),
)


def run_lines(lines, shared):
    """For each line: what it has put in `x`, or what it raises."""
    names, found = dict(shared), []
    for line in lines:
        names["x"] = None
        found.append(attempt(lambda line=line: exec(line, names) or show(names["x"])))
    return found


def agree(ours, theirs):
    """Where the reference raises, culean may do anything short of a crash."""
    if isinstance(theirs, dict) and isinstance(ours, dict):
        return all(name in ours and agree(ours[name], value) for name, value in theirs.items())
    if isinstance(theirs, list | tuple) and isinstance(ours, list | tuple):
        return len(ours) == len(theirs) and all(map(agree, ours, theirs))
    return (
        isinstance(theirs, Raised)
        or str(theirs).startswith("<ValueError>")
        or (ours == theirs and not isinstance(ours, Raised))
    )


def in_a_child(action):
    """None if it crashes, as the reference does on some sequences."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            faulthandler.disable()
            signal.setitimer(signal.ITIMER_PROF, 0.5)  # its repr of a list with a wild count would take minutes
            with open(writer, "wb") as pipe:
                pickle.dump(action(), pipe)
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        data = pipe.read()
    return None if os.waitpid(child, 0)[1] else pickle.loads(data)


def plan(seeds):
    """The lines of each sequence that the reference survives, and what they give there."""
    names, classes = namespace(), {}
    for module in (names[short] for short in MODULES.values()):
        for name, cls in vars(module).items():
            is_own = isinstance(cls, type) and cls.__module__ == module.__name__ and cls.__name__ == name
            if (
                is_own
                and not name.startswith(("_", "anon_", "CUstreamMemOp", *LEFT_OUT))
                and kind_of(cls) in ("enum", "handle", "struct", "raising")
            ):
                classes.setdefault(kind_of(cls), []).append(cls)

    def write_and_run(seed):
        lines = Writer(seed, classes, names).write()
        return lines, run_lines(lines, names)

    return {seed: found for seed in seeds if (found := in_a_child(functools.partial(write_and_run, seed)))}


def play(plans):
    shared = namespace()
    return {seed: run_lines(lines, shared) for seed, lines in plans.items()}

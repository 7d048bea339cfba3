"""_v2.runtime, which cuda-bindings does not have yet: against the migration rules, the headers and `runtime`."""

import ctypes
import inspect
import pickle
import re

import fake
import numpy as np
import pytest
from compare import raising, status
from compare.raising import plain
from cuda.bindings import runtime as legacy
from cuda.bindings._v2 import runtime as rt
from fake.build import FUNCTION_POINTERS

from generator.parse.ctype import Pointer

FUNCTIONS = raising.functions_of(rt)
ENUMS = {name: cls for name, cls in vars(rt).items() if isinstance(cls, type) and issubclass(cls, int)}
# These are checked below, or with the status dialect's in test_runtime.py.
IRREGULAR = re.compile(r"make_.*|.*_symbol.*|.*no_raise|get_local_runtime_version")


@pytest.fixture
def fake_runtime():
    return fake.load("runtime")


def test_every_function_of_the_status_dialect_is_there_in_snake_case():
    expected = {plain(name.removeprefix("cuda")) for name in status.functions_of(legacy)}
    assert set(map(plain, FUNCTIONS)) == expected | {"streamquerynoraise", "eventquerynoraise"}
    for name in (
        *FUNCTIONS,
        *(item for function in FUNCTIONS.values() for item in inspect.signature(function).parameters),
    ):
        assert re.fullmatch(r"[a-z][a-z0-9_]*", name)
    assert {"malloc_3d_array", "memcpy_2d_to_array_async", "launch_host_func_v2", "vdpau_get_device"} < FUNCTIONS.keys()


def test_enums_lose_their_prefix_and_keep_their_values():
    assert (rt.MemcpyKind.DeviceToHost, rt.DeviceAttr.WarpSize, rt.StreamCaptureStatus.None_) == (2, 10, 0)
    assert (rt.Error.Success, rt.Error.ErrorNotReady, rt.UserObjectFlags.UserObjectNoDestructorSync) == (0, 600, 1)
    for cls in (item for item in vars(legacy).values() if isinstance(item, type) and issubclass(item, int)):
        names = {(name, int(value)) for name, value in cls.__members__.items()}
        for other in ENUMS.values():
            first = next(iter(other.__members__)).rstrip("_")
            prefixes = [
                name.removesuffix(first) for name, _ in names if name.endswith(first) and len(other) == len(cls)
            ]
            members = other.__members__.items()
            if any(
                {(prefix + name.rstrip("_"), int(value)) for name, value in members} == names for prefix in prefixes
            ):
                break
        else:
            pytest.fail(f"no enum has the members of {cls}")


def test_constants_are_grouped_into_enums(fake_runtime):
    assert (rt.HostAllocFlags.Mapped, rt.SpecialStream.PerThread, rt.SpecialDevice.Cpu) == (2, 2, -1)
    declared = {
        plain(name) for name in (*fake_runtime.header.typedefs, *(e.tag for e in fake_runtime.header.enums.values()))
    }
    groups = [cls for name, cls in ENUMS.items() if not {plain(f"{start}{name}") for start in ("cuda", "")} & declared]
    constants = [value for name, value in vars(legacy).items() if name.startswith("cuda") and type(value) is int]
    assert sorted(value for cls in groups for value in cls.__members__.values()) == sorted(constants)
    assert rt.CUDART_VERSION == legacy.CUDART_VERSION


def test_each_status_raises_its_own_class(fake_runtime):
    classes = {}
    for code in [*list(rt.Error)[1:], 12345]:
        with fake_runtime.answering(lambda call, code=code: None if "Error" in call.name else code):
            with pytest.raises(rt.CudaError) as caught:
                rt.device_synchronize()
            assert rt.stream_query_no_raise(0) == rt.event_query_no_raise(1) == code
        assert type(caught.value.status) is int
        assert pickle.loads(pickle.dumps(caught.value)).status == code
        classes[code] = type(caught.value)
    assert len(set(classes.values())) == len(classes)
    assert [classes[code] for code in (1, 909, 12345)] == [rt.InvalidValueError, rt.CudaTimeoutError, rt.CudaError]


def test_handles_are_ints_and_legacy_objects_are_refused(fake_runtime):
    with fake_runtime.answering(lambda call: call.write(0, 1 << 40)):
        assert (type(stream := rt.stream_create()), stream) == (int, 1 << 40)
    for action in (
        lambda: rt.stream_synchronize(None),
        lambda: rt.stream_synchronize(legacy.cudaStream_t(1)),
        lambda: rt.memcpy_3d(legacy.cudaMemcpy3DParms()),
    ):
        with pytest.raises(TypeError):
            action()


def test_counts_are_found_out_for_the_caller(fake_runtime):
    def answer(call):
        if call["from"]:
            call.write("from", 1, 2, 3)
            call.write("to", 4, 5, 6)
        call.write("numEdges", 3)

    with fake_runtime.answering(answer):
        starts, ends, data = rt.graph_get_edges(9)
    assert (list(starts), list(ends), len(data)) == ([1, 2, 3], [4, 5, 6], 3)


def test_a_symbol_and_a_made_struct_work_as_in_the_status_dialect(fake_runtime):
    def find(call):
        if call.name == "cudaLibraryGetGlobal":
            call.write("dptr", 4096)
            call.write("bytes", 32)

    with fake_runtime.answering(find) as calls:
        assert (rt.get_symbol_address((7, "table")), rt.get_symbol_size((7, "table"))) == (4096, 32)
        assert rt.memcpy_to_symbol((7, "table"), 99_000, 8, 24, rt.MemcpyKind.HostToDevice) is None
    assert [calls[-1][index] for index in range(4)] == [4120, 99_000, 8, 1]
    with fake_runtime.answering(lambda call: 500 * ("Global" in call.name)), pytest.raises(rt.SymbolNotFoundError):
        rt.get_symbol_size((7, "table"))
    assert np.frombuffer(rt.make_cuda_pitched_ptr(1, 2, 3, 4), np.uint64).tolist() == [1, 2, 3, 4]


class Values(raising.Values):
    def class_of(self, ctype):
        record = self.header.record_of(ctype)
        return self.classes[re.sub("^(cuda|cu)", "", plain(re.sub("_(st|t)$", "", record.tag)))]

    def struct(self, cls):
        """Only the first number is set, since others select, count or point."""
        struct = cls()
        ctypes.c_uint8.from_address(struct.ptr).value = 0 if cls is rt.GraphNodeParams else self.number()
        return struct


def value_for(values, function, name, parameter):
    """An argument, and the bytes that it stands for: the C argument's own, or those that it points at."""
    header, ctype = values.header, parameter.type
    target = ctype.target if isinstance(ctype, Pointer) and not header.callback_of(ctype) else None
    is_count = status.COUNT.fullmatch(parameter.name) or parameter.name == "summaryGranularity"
    if header.record_of(target or ctype):
        struct = values.of(target or ctype)
        return struct, bytes(struct)
    if target and header.builtin_of(target) == "char":
        return (text := bytearray(b"%d\0" % values.number())), bytes(text)
    if parameter.name in FUNCTION_POINTERS:
        return 0x1230, (0x1230).to_bytes(8, "little")
    if target and (header.builtin_of(target) != "void" or (name == "value" and "attribute" in function)):
        number = 1 if "option" in name or name in ("attributes", "mode") else values.number()
        is_cell = name in ("mode", "iterator", "size")
        number = 1 if name == "size" else number
        data = number.to_bytes(values.fake.sizeof(target), "little")
        if name == "args":
            return (address := raising.Address.of(data)), address.memory.raw[:8]
        return number if is_cell else bytearray(data + bytes(8)) if name == "value" else [number], data
    number = 1 if is_count or (name in ("attr", "attribute", "handle_type")) else values.number()
    number <<= 16 if target else 0  # no host memory lies below
    return number, number.to_bytes(8, "little")[: values.fake.sizeof(ctype)]


class Exchange:
    """Plays one function: notes the bytes of its arguments, and writes a number to each of its scalar outputs."""

    def __init__(self, header, prototype, given):
        self.header, self.prototype, self.given = header, prototype, given
        self.seen, self.written = {}, []

    def is_scalar_output(self, call, index):
        parameter = call.parameters[index]
        target = getattr(parameter.type, "target", None)
        if not target or self.header.record_of(target) or self.header.builtin_of(target) in ("void", "char"):
            return False
        is_counted = any(re.search("[nN]um[A-Z]|nbGroups|DeviceCount", item.name) for item in call.parameters[index:])
        return not (is_counted or re.search("capabilities|^data$|^name$", parameter.name))

    def __call__(self, call):
        if call.name != self.prototype.name:
            return call.write(0, 1)
        self.written = []
        for index, parameter in enumerate(call.parameters):
            if data := self.given.get(plain(parameter.name)):
                is_own = not isinstance(parameter.type, Pointer) or data == call.raw(index)
                self.seen[plain(parameter.name)] = (
                    call.raw(index) if is_own else ctypes.string_at(call[index], len(data))
                )
            elif self.is_scalar_output(call, index):
                self.written.append(index + (20.5 if self.header.builtin_of(parameter.type.target) == "float" else 20))
                call.write(index, self.written[-1])
        return None


def test_every_argument_arrives_in_the_parameter_of_its_name_and_scalar_outputs_come_back_in_order(fake_runtime):
    prototypes = {plain(name.removeprefix("cuda")): item for name, item in fake_runtime.header.functions.items()}
    with_outputs = 0
    for name in (name for name in FUNCTIONS if not IRREGULAR.fullmatch(name)):
        prototype, values = prototypes[plain(name)], Values(rt, fake_runtime)
        parameters = {plain(item.name): item for item in prototype.signature.parameters}
        keys = inspect.signature(FUNCTIONS[name]).parameters
        given = {key: value_for(values, name, key, parameters[plain(key)]) for key in keys}
        exchange = Exchange(fake_runtime.header, prototype, {plain(key): data for key, (_, data) in given.items()})
        with fake_runtime.answering(exchange):
            result = FUNCTIONS[name](**{key: value for key, (value, _) in given.items()})
        assert exchange.seen == exchange.given, name
        outputs = [item for item in (result if type(result) is tuple else [result]) if type(item) in (int, float)]
        assert [item for item in outputs if item in exchange.written] == exchange.written, name
        with_outputs += bool(exchange.written)
    assert with_outputs > 100

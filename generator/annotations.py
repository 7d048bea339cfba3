"""The Python types of a module's values: what each one reads as, and what is accepted for it.

`_t` is culean._typing. A kind or access from a library's hooks is described in api/stubs/kinds.toml.
"""

import functools
import tomllib
from collections.abc import Iterable

from .headers import ROOT
from .model import Attribute, Callback, Member, Module, Parameter, Type
from .rules import Options

UNKNOWN = "_t.Unknown"
_SCALARS = {"integer": "int", "address": "int", "bool": "bool", "float": "float"}
_ACCEPTED = {
    "address": "_t.Address",
    "bool": "bool | _t.Number",
    "float": "_t.Real",
    "text": "_t.Text",
    "string": "_t.Text",
    "bytes": "_t.Buffer",
}
_PLAIN_OUTPUTS = ("", "cell", "buffer", "struct_out", "array_out", "bytes_out", "borrowed_out", "member", "member_list")


@functools.cache
def _special() -> dict[str, dict[str, Options]]:
    return tomllib.loads((ROOT / "api/stubs/kinds.toml").read_text(encoding="utf-8"))


def union(choices: Iterable[str]) -> str:
    """Leaves out empty and repeated choices."""
    parts: list[str] = []
    for part in " | ".join(filter(None, choices)).split(" | "):
        is_inside_brackets = parts and parts[-1].count("[") > parts[-1].count("]")
        parts.append(f"{parts.pop()} | {part}" if is_inside_brackets else part)
    return " | ".join(dict.fromkeys(parts))


def family_base(item: Type) -> str:
    return f'_t.Family[_Literal["{item.family}"]]'


def single_name(struct: Type) -> str:
    """The class of one struct. Where objects are arrays, that is a subclass which only the stubs have."""
    return f"_One{struct.name}" if "sequence" in struct.flags else struct.name


def attributes_of(parameter: Parameter) -> list[Attribute]:
    return parameter.detail if isinstance(parameter.detail, list) else []


class Annotations:
    def __init__(self, module: Module) -> None:
        self.aliases: dict[str, str] = {}  # those that the annotations so far have used
        self._enums = {item.key: item for item in module.types if item.form == "enum"}
        self._members: dict[str, list[str]] = {}  # of enum classes, by their C name
        for item in self._enums.values():
            for row in item.enumerators:
                self._members.setdefault(row.c_name, []).append(f"{item.name}.{row.name}")

    # ---- Values ----

    def reads(self, item: Type) -> str:
        if item.form == "array":
            return self._reads_array(item)
        if item.has_class:
            return single_name(item)
        return _SCALARS.get(item.form) or ("str" if "decoded" in item.flags else "bytes")

    def _reads_array(self, array: Type) -> str:
        assert array.item
        if "as_structs" in array.flags:
            return array.item.name
        if "as_numpy" in array.flags:
            return self._numpy_array(array)
        if "as_memoryview" in array.flags:
            return "_engine.Numbers"
        return f"list[{self.reads(array.item)}]"

    def _numpy_array(self, item: Type) -> str:
        if item.item:
            return self._numpy_array(item.item)
        scalar = {"struct": "void", "float": "floating"}.get(item.form, "integer")
        return f"_NDArray[_numpy.{scalar}]"

    def column(self, item: Type) -> str:
        """What a member of this type reads as in an array of structs."""
        records = "_numpy.recarray[tuple[int], _numpy.dtype[_numpy.void]]"
        return records if item.form == "struct" else self._numpy_array(item)

    def accepts(self, item: Type) -> str:
        if item.form == "array":
            return self._accepts_items(item)
        if item.form == "struct" and "raising" in item.flags:
            return item.name
        if item.form in ("handle", "struct"):
            return self._accepts_family(item)
        if item.form in _ACCEPTED:
            return _ACCEPTED[item.form]
        if "opaque" in item.flags:
            return "_t.IntHandle"
        enum = self._enums.get(item.key) or self._enums.get(f"enum_{item.name}")
        return union([enum.name if enum else "", "_t.Integer"])

    def _accepts_family(self, item: Type) -> str:
        if not item.family:
            return "_t.Integer | None"
        name = f"_{item.name}_like"
        self.aliases[name] = union([item.name, family_base(item), "_t.HandleValue" * (item.form == "handle")])
        return name

    def _accepts_items(self, array: Type) -> str:
        assert array.item
        if array.item.form == "text":
            return "_t.Texts"
        item = "_t.Pointer" if array.item.form == "address" else self.accepts(array.item)
        return union([f"_t.Items[{item}]", item * (array.item.form == "struct")])

    def _callback(self, item: Type, callback: Callback, data: str) -> str:
        given = [data if index == callback.data else self.reads(each) for index, each in enumerate(callback.parameters)]
        result = f"{self.accepts(callback.result)} | None" if callback.result else "object"
        address = self.accepts(item) if item.form == "handle" else "_t.IntHandle | None"
        return f"_Callable[[{', '.join(given)}], {result}] | {address}"

    def _described(self, table: str, name: str, side: str, item: Type) -> str:
        text: str = _special()[table].get(name, {}).get(side, UNKNOWN)
        accepts = self.accepts(item) if "{accepts}" in text else ""
        return text.format(reads=self.reads(item), column=self.column(item), accepts=accepts)

    # ---- Parameters ----

    def argument(self, parameter: Parameter) -> str:
        if parameter.annotation and parameter.kind not in _special()["kinds"]:
            return parameter.annotation
        return union([self._argument(parameter), "None" * (parameter.default == "None")])

    def _values(self, parameter: Parameter) -> str:
        """What one attribute or another accepts."""
        return union(self.accepts(row.type) for row in attributes_of(parameter))

    def _argument(self, parameter: Parameter) -> str:
        item, flags = parameter.type, parameter.flags
        address, none = "_t.IntHandle" * ("takes_address" in flags), "None" * ("optional" in flags)
        match parameter.kind:
            case "member" if item.form == "array":
                return "_t.Buffer"
            case "" | "member":
                return self.accepts(item)
            case "cell":
                return union([self.accepts(item), none])
            case "text":
                return union(["_t.Text", "int" * ("takes_address" in flags), none])
            case "buffer":
                return "_t.Pointer"
            case "image":
                return "_t.Pointer | str"
            case "struct":
                return union([self.accepts(item), address, "None" * ("required" not in flags)])
            case "array":
                assert item.item
                cell = item.item.name * (item.item.form == "handle")
                addresses = "_t.Items[int]" * (item.item.form == "text" and "takes_address" in flags)
                return union([self.accepts(item), addresses, cell, address, "None"])
            case "attribute" if address:
                return "_t.Pointer"
            case "attribute":
                return self._values(parameter)
            case "option_values":
                return union([f"_t.Items[{self._values(parameter)} | int | None]", address, "None"])
            case "kernel_arguments":
                return "_t.KernelArguments"
            case "callback" if isinstance(parameter.detail, Callback):
                return self._callback(item, parameter.detail, "_Data")
            case "callback_data":
                return "_Data"
        return self._described("kinds", parameter.kind, "accepts", item)

    def selections(self, output: Parameter) -> dict[str, list[str]]:
        """Each type that an attribute's value may read as, and the enum members that select it."""
        replaced = _special()["kinds"].get(output.kind, {}).get("replaces", {})
        selections: dict[str, list[str]] = {}
        for row in attributes_of(output):
            text = replaced.get(row.type.name) or self.reads(row.type)
            selections.setdefault(text, []).extend(self._members.get(row.selector, ()))
        return selections

    def result(self, parameter: Parameter) -> str:
        if parameter.annotation and not parameter.is_argument:
            return parameter.annotation
        if parameter.kind in _PLAIN_OUTPUTS:
            return union([self.reads(parameter.type), "None" * ("optional" in parameter.flags)])
        if values := union(self.selections(parameter)):
            return f"list[{values}]" if parameter.kind == "attributes_out" else values
        return self._described("kinds", parameter.kind, "reads", parameter.type)

    # ---- Members ----

    def getter(self, member: Member) -> str:
        if member.annotation:
            return member.annotation
        if "as_column" in member.flags:
            return self.column(member.type)
        match member.access:
            case "list" if "takes_address" in member.flags:
                return "int"
            case "list" if "raising" in member.type.flags:
                return union([self.reads(member.type), "list[_Never]"])
            case "callback":
                return f"{self.reads(member.type)} | _t.UserData"
            case "value" | "view" | "fixed" | "list" | "address" | "kernel_arguments" | "text":
                return union([self.reads(member.type), "None" * (member.type.form == "text")])
            case "callback_data":
                return "_t.UserData"
        return self._described("accesses", member.access, "reads", member.type)

    def setter(self, member: Member) -> str:
        """Empty for a member that cannot be assigned."""
        match member.access:
            case "fixed" if member.type.form == "bytes":
                return "_t.Bytes"
            case "value" | "view" | "fixed":
                return self.accepts(member.type)
            case "list":
                return union([self.accepts(member.type), "_t.Pointer" if "takes_address" in member.flags else "None"])
            case "address":
                return "_t.Pointer"
            case "text":
                return union(["_t.Text", "int" * ("takes_address" in member.flags), "None"])
            case "kernel_arguments":
                return "_t.KernelArguments"
            case "callback" if isinstance(member.detail, Callback):
                return self._callback(member.type, member.detail, "_t.UserData")
            case "callback_data":
                return "object"
        return member.annotation or self._described("accesses", member.access, "accepts", member.type)

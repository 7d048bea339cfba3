"""The Python types of a module's values: what each one reads as, and what is accepted for it.

`_t` is culean._typing.
"""

import re
from collections.abc import Callable, Iterable

from ..model.api import Attribute, Callback, Member, Module, Parameter, Type
from ..model.kinds import Own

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


def union(choices: Iterable[str]) -> str:
    """Leaves out empty and repeated choices."""
    parts: list[str] = []
    for part in filter(None, " | ".join(choices).split(" | ")):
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
    def __init__(self, module: Module, major: int) -> None:
        self.major = major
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

    # ---- Parameters ----

    def _filled(self, template: str, parameter: Parameter) -> str:
        """A kind's template, with these words between braces."""
        item, detail = parameter.type, parameter.detail
        item = detail if isinstance(detail, Type) and self.major == 12 else item
        words: dict[str, Callable[[], str]] = {
            "accepts": lambda: self.accepts(item),
            "reads": lambda: self.reads(item),
            "address": lambda: "_t.IntHandle" * ("takes_address" in parameter.flags),
            "none": lambda: "None" * ("optional" in parameter.flags),
            "callable": lambda: self._callback(item, detail, "_Data") if isinstance(detail, Callback) else UNKNOWN,
            # What one attribute or another accepts, and reads as.
            "values": lambda: union(self.accepts(row.type) for row in attributes_of(parameter)),
            "selected": lambda: union(self.selections(parameter)),
        }
        return union([re.sub(r"\{(\w+)\}", lambda found: words[found[1]](), template)])

    def argument(self, parameter: Parameter) -> str:
        template = f"{parameter.kind.accepts(parameter)} | {'None' * (parameter.default == 'None')}"
        return parameter.annotation or self._filled(template, parameter)

    def selections(self, output: Parameter) -> dict[str, list[str]]:
        """Each type that an attribute's value may read as, and the enum members that select it."""
        replaced = output.kind.entry.replaces if isinstance(output.kind, Own) else {}
        selections: dict[str, list[str]] = {}
        for row in attributes_of(output):
            text = replaced.get(row.type.name) or self.reads(row.type)
            selections.setdefault(text, []).extend(self._members.get(row.selector, ()))
        return selections

    def result(self, parameter: Parameter) -> str:
        if parameter.annotation and not parameter.is_argument:
            return parameter.annotation
        return self._filled(parameter.kind.reads(parameter), parameter)

    # ---- Members ----

    def getter(self, member: Member) -> str:
        if member.annotation:
            return member.annotation
        if "as_column" in member.flags or member.access == "column":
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
        return UNKNOWN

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
            case "column":
                return "_ArrayLike"
        return member.annotation or UNKNOWN

"""Writes the C tables: one file of symbols for a library, and one of descriptors for each module."""

import re
import zlib
from collections.abc import Iterable

from ..model.api import (
    Attribute,
    Callback,
    Former,
    Function,
    Hook,
    Library,
    Member,
    Module,
    Parameter,
    Releases,
    Symbol,
    Type,
    root_of,
)
from ..parse.ctype import CType, Header, Pointer

_BANNER = "/* Written by the generator from CUDA's headers and api/. */\n"
_ESCAPES = {ord("\n"): "\\n", ord('"'): '\\"', ord("\\"): "\\\\", ord("?"): "\\?"}


def literal(text: str) -> str:
    if not text:
        return "NULL"
    return (
        '"'
        + "".join(_ESCAPES.get(byte) or (chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}") for byte in text.encode())
        + '"'
    )


def _flags(flags: Iterable[str], *expressions: str) -> str:
    return " | ".join([*(f"CL_{flag.upper()}" for flag in sorted(flags)), *expressions]) or "0"


def _fields(**fields: object) -> str:
    """A designated initialiser without the fields that are empty."""
    return "{" + ", ".join(f".{name} = {value}" for name, value in fields.items() if value not in ("", None)) + "}"


def _releases(releases: Releases) -> str:
    return f"{{{releases.since}, {releases.until}}}"


def _former(row: Former) -> str:
    value = f".same_as = {literal(row.value)}" if isinstance(row.value, str) else f".value = {row.value}"
    return f'{{"{row.name}", {_releases(row.releases)}, {value}}}'


def _mentioned(expression: str, name: str) -> bool:
    return bool(re.search(rf"(?<![\w.>@]){name}\b", expression))


def identifier_of(module: str) -> str:
    """What C calls a module's tables: cl_module_driver, cl_module_v2_driver."""
    return "cl_module_" + re.sub(r"[._]+", "_", module.removeprefix("cuda.bindings.")).lstrip("_")


def engine_source(major: int, modules: list[str]) -> str:
    """The entry point of one major version's binary, and the list of what it serves."""
    names = [identifier_of(name) for name in modules]
    declared = "".join(
        f"extern {'cl_capsule_module' if name.startswith('cl_module_cy') else 'cl_module'} {name};\n" for name in names
    )
    return (
        f'{_BANNER}#include "launch/kernel.h"\n#include "modules/capsules.h"\n#include "modules/engine.h"\n{declared}'
        f"const int cl_major = {major};\n"
        "cl_served *const cl_all_served[] = "
        f"{{{''.join(f'&{name}.served, ' for name in names)}&cl_module_launch, NULL}};\n"
        f"PyMODINIT_FUNC PyInit__cuda{major}(void) {{ return cl_engine_definition(); }}\n"
    )


def symbols_header(library: Library) -> str:
    name = library.name
    indexes = "".join(f"    CL_INDEX_{symbol.name},\n" for symbol in library.symbols)
    each = " ".join(
        f"X({name}, {library.header.aliases.get(name, name)})"
        for name in [item.name for item in library.symbols if not item.is_inline]
    )
    return (
        f"/* {library.toolkit.digest()}, so that other headers compile everything again */\n"
        f'{_BANNER}#pragma once\n#include "call/library.h"\n{library.includes}enum {{\n{indexes}}};\n'
        f"extern cl_symbol cl_{name}_symbols[{len(library.symbols)}];\n"
        f"extern cl_library cl_{name}_library;\n"
        f"#define CL_EACH_{name}(X) {each}\n"
    )


def _includes(library: Library) -> str:
    return f'#include "{library.name}_symbols.h"\n#include "{library.name}/hooks.h"\n'


def symbols_source(library: Library) -> str:
    name, lines = library.name, []
    for symbol in library.symbols:
        if symbol.version and symbol.name in library.header.functions:
            check = f"__builtin_types_compatible_p({symbol.pointer_type}, typeof(&{symbol.name}))"
            lines.append(f'static_assert({check}, "the version belongs to another ABI");')
    lines.append(f"cl_symbol cl_{name}_symbols[] = {{")
    for symbol in library.symbols:
        address = f"(void *){symbol.name}" if symbol.is_inline else "NULL"
        versions = f"{literal(symbol.request)}, {symbol.version}, {symbol.per_thread_version}"
        lines.append(f'    {{"{symbol.name}", &cl_{name}_library, {versions}, {address}}},')
    fields = _fields(
        **library.fields,
        headers=literal("{}.{}".format(*library.toolkit.version)),
        symbols=f"cl_{name}_symbols",
        count=len(library.symbols),
    )
    return _BANNER + _includes(library) + "\n".join([*lines, "};", f"cl_library cl_{name}_library = {fields};\n"])


def _argument(header: Header, ctype: CType, index: int) -> str:
    """The C expression for the value at `index` as the function's own type."""
    spelling, builtin = header.spell(ctype), header.builtin_of(ctype)
    if header.record_of(ctype):
        return f"*({spelling} *)values[{index}].p"
    is_pointer = isinstance(header.resolve(ctype), Pointer)
    field = "p" if is_pointer else {"float": "f", "double": "d"}.get(builtin, "i")
    return f"({spelling})values[{index}].{field}"


class _ModuleWriter:
    def __init__(self, library: Library, module: Module) -> None:
        self.library, self.module, self.header = library, module, library.header
        self.lines: list[str] = []
        self._defined: dict[str, str] = {}

    def define(self, stem: str, template: str) -> str:
        """Writes a definition, in which `@` stands for its name, unless an equal one is there already."""
        if template not in self._defined:
            self._defined[template] = f"{stem}_{len(self._defined)}"
            self.lines.append(template.replace("@", self._defined[template]))
        return self._defined[template]

    def symbol(self, symbol: Symbol) -> str:
        return f"&cl_{self.library.name}_symbols[CL_INDEX_{symbol.name}]"

    def detail(self, detail: Callback | list[Attribute] | Type | str | None) -> str | None:
        if isinstance(detail, Type):
            return f"&{detail.key}"
        if isinstance(detail, Callback):
            return "&" + self.callback(detail)
        if not isinstance(detail, list):
            return detail
        rows = "".join(
            f"{{{item.selector}, &{item.type.key}, {int(bool(item.size_option))}, {item.size_option or 0}}}, "
            for item in detail
        )
        return self.define("attributes", f"static const cl_attribute @[] = {{{rows}{{0}}}};")

    def callback(self, callback: Callback) -> str:
        signature = callback.signature
        names = [f"argument{index}" for index in range(len(signature.parameters))]
        declared = ", ".join(
            self.header.spell(item.type, name) for item, name in zip(signature.parameters, names, strict=True)
        )
        result = self.header.spell(signature.result)
        invoke = f"cl_callback_invoke(&@, (const void *const[]){{{', '.join('&' + name for name in names)}}})"
        fields = _fields(
            trampoline="(void (*)(void))@_trampoline",
            result=callback.result and f"&{callback.result.key}",
            failure=callback.failure,
            count=len(names),
            data=callback.data,
            parameters="(const cl_type *const[]){" + ", ".join(f"&{item.key}" for item in callback.parameters) + "}",
        )
        return self.define(
            "callback",
            f"static const cl_callback @;\nstatic {result} @_trampoline({declared}) "
            f"{{ {f'return ({result})' if callback.result else ''}{invoke}; }}\nstatic const cl_callback @ = {fields};",
        )

    # ---- Types ----

    def member_expression(self, struct: Type, expression: str, result: str) -> str:
        if not expression:
            return ""
        used = dict.fromkeys(member.c_name for member in struct.members if _mentioned(expression, member.c_name))
        names = "".join(f"auto {name} = self->{name}; " for name in used)
        body = f"[[maybe_unused]] const {struct.spelling} *self = parent; {names}return {expression};"
        return self.define("of_members", f"static {result} @(const void *parent) {{ {body} }}")

    def member(self, struct: Type, member: Member, views: list[Member]) -> str:
        positions = {item.c_name: index for index, item in enumerate(struct.members)}
        return _fields(
            name=literal(member.name),
            type=f"&{member.type.key}",
            access=f"&cl_access_{member.access}",
            offset=f"offsetof({struct.spelling}, {member.c_name})" if member.offset is None else member.offset,
            other_offset=None if member.other_offset is None else f"{member.other_offset} + 1",
            releases=_releases(member.releases),
            flags=_flags(member.flags),
            view=views.index(member) if member in views else None,
            other=member.other and f"&{struct.key}_members[{positions[member.other]}]",
            length=self.member_expression(struct, member.length, "uint64_t"),
            active=self.member_expression(struct, member.active, "bool"),
            has_initial=member.initial and "true",
            initial=member.initial,
            detail=self.detail(member.detail),
            doc=literal(member.doc),
        )

    def contents(self, item: Type) -> dict[str, object]:
        if item.form == "enum":
            rows = "".join(
                f'    {{"{row.name}", (int64_t)({row.c_name}), {literal(row.doc)}, '
                f"{_releases(row.releases)}, {int(row.is_unshared)}}},\n"
                for row in item.enumerators
            )
            self.lines.append(f"static const cl_enumerator {item.key}_items[] = {{\n{rows}}};")
            self.lines.append(f"static cl_enum_class {item.key}_class;")
            return {
                "enumerators": f"{item.key}_items",
                "count": len(item.enumerators),
                "enum_class": f"&{item.key}_class",
            }
        fields: dict[str, object] = {"count": item.count, "item": item.item and f"&{item.item.key}"}
        if item.has_class:
            self.lines.append(f"static cl_class {item.key}_class;")
            fields["cls"] = f"&{item.key}_class"
        if item.form == "struct":
            views = [member for member in item.members if member.access == "view"]
            root = root_of(item)
            if root is item:
                rows = "".join(f"    {self.member(item, member, views)},\n" for member in item.members)
                self.lines.append(f"static const cl_member {item.key}_members[] = {{\n{rows or '{0}'}}};")
                self.lines += [
                    f"static_assert({member.offset} + sizeof({member.type.spelling}) <= sizeof({item.spelling}),"
                    f' "{member.name}");'
                    for member in item.members
                    if member.offset is not None
                ]
            fields |= {"members": f"{root.key}_members", "count": len(item.members), "views": len(views)}
        return fields

    def qualified(self, item: Type) -> str:
        return f"{self.module.name}.{item.name}" if item.has_class else item.name

    def type(self, item: Type) -> None:
        is_integer = item.form in ("integer", "enum", "handle", "address")
        layout = "CL_LAYOUT" if not is_integer else "CL_EITHER_SIGN" if item.either_sign else "CL_RANGE"
        fields = _fields(
            name=literal(self.qualified(item)),
            form=f"CL_{item.form.upper()}",
            flags=_flags(item.flags, *([f"CL_IS_SIGNED({item.spelling}) * CL_SIGNED"] if is_integer else [])),
            family=item.family and f"{zlib.crc32(item.family.encode()) | 1}u",
            int_enum_until=item.int_enum_until,
            base=item.base and literal(self.qualified(item.base) if isinstance(item.base, Type) else item.base),
            doc=literal(item.doc),
            methods=item.methods,
            **self.contents(item),
        )
        self.lines.append(f"static const cl_type {item.key} = {fields[:-1]}, {layout}({item.spelling})}};")

    # ---- Functions ----

    def bindings(self, function: Function, expression: str) -> str:
        """Declares the parameters that an expression names, each with its own C type."""
        return "".join(
            f"auto {item.c_name} = {_argument(self.header, item.ctype, index)}; "
            for index, item in enumerate(function.parameters)
            if _mentioned(expression, item.c_name)
        )

    def parameter_expression(self, function: Function, expression: str) -> str:
        body = f"{self.bindings(function, expression)}return {expression};"
        return expression and self.define(
            "of_values", f"static uint64_t @([[maybe_unused]] const cl_value *values) {{ {body} }}"
        )

    def hook(self, function: Function, hook: Hook | None, result: str = "void", error: str = "") -> str:
        if not hook:
            return ""
        positions = {item.c_name: index for index, item in enumerate(function.parameters)}
        given = re.sub(r"@(\w+)", lambda found: f"(cl_slot){{{positions[found[1]]}}}", hook.arguments)
        call = f"{'return ' * (result != 'void')}{hook.name}({', '.join(filter(None, ['frame', error, given]))});"
        body = (
            f"[[maybe_unused]] const cl_value *values = frame->values; {self.bindings(function, hook.arguments)}{call}"
        )
        return self.define(
            "hook", f"static inline {result} @(cl_frame *frame{error and ', PyObject *error'}) {{ {body} }}"
        )

    def query(self, function: Function, symbol: Symbol) -> str:
        """The companion takes what the function has under the same name or type, and one pointer to the length."""
        arguments = []
        for wanted in symbol.signature.parameters:
            given = [
                (item.c_name != wanted.name, index)
                for index, item in enumerate(function.parameters)
                if item.ctype == wanted.type and item.is_argument
            ]
            is_length = isinstance(wanted.type, Pointer) and not any(not differs for differs, _ in given)
            arguments.append(
                f"({self.header.spell(wanted.type)})length"
                if is_length
                else _argument(self.header, wanted.type, min(given)[1])
            )
        call = f"return (({symbol.pointer_type})address)({', '.join(arguments)});"
        return "&" + self.define(
            "query",
            f"static int64_t @_call(void *address, [[maybe_unused]] const cl_value *values, cl_value *length) "
            f"{{ {call} }}\n"
            f"static const cl_query @ = {{{self.symbol(symbol)}, @_call}};",
        )

    def parameter(self, function: Function, parameter: Parameter) -> str:
        positions = {item.c_name: index for index, item in enumerate(function.parameters)}
        return _fields(
            name=literal(parameter.name),
            kind=parameter.kind.key and f"&cl_kind_{parameter.kind.key}",
            quick=f"CL_QUICK_{parameter.kind.key.upper()}" if parameter.kind.is_quick else None,
            type=f"&{parameter.type.key}",
            argument=function.arguments.index(parameter) if parameter.is_argument else -1,
            result=function.results.index(parameter) if parameter.is_result else -1,
            other=positions.get(parameter.other, -1),
            second=positions.get(parameter.second, -1),
            flags=_flags(parameter.flags),
            fallback=parameter.default if isinstance(parameter.default, int) else None,
            length=self.parameter_expression(function, parameter.length),
            filled=self.parameter_expression(function, parameter.filled),
            on_host=self.parameter_expression(function, parameter.on_host),
            on_failure=self.parameter_expression(function, parameter.on_failure),
            query=parameter.ask and self.query(function, parameter.ask),
            detail=self.detail(parameter.detail),
        )

    def typed_call(self, function: Function) -> str:
        symbol = function.symbol
        arguments = [_argument(self.header, item.type, index) for index, item in enumerate(symbol.signature.parameters)]
        symbol, given = function.calls or (symbol, ", ".join(arguments))
        call = f"(({symbol.pointer_type})address)({given})"
        names = self.bindings(function, given) if function.calls else ""
        if function.returns == "output":
            call = f"*{_argument(self.header, function.parameters[-1].ctype, len(arguments))} = {call}, 0"
        elif function.returns != "status":
            call = f"{call}, 0" if function.returns == "nothing" else f"{function.returns}({call})"
        return self.define(
            "call",
            f"static int64_t @(void *address, [[maybe_unused]] const cl_value *values) {{ {names}return {call}; }}",
        )

    def function(self, function: Function) -> None:
        name = function.name
        rows = "".join(f"    {self.parameter(function, item)},\n" for item in function.parameters)
        keywords = "".join(f'"{item.name}", ' for item in function.arguments)
        required = sum(item.default is None for item in function.arguments)
        counts = f"{len(function.arguments)}, {required}"
        signature = f'{{"{name}", (const char *const[]){{{keywords}NULL}}, &keywords_{name}, {counts}}}'
        fields = _fields(
            signature=signature,
            module=f"&{identifier_of(self.module.name)}",
            symbol=self.symbol(function.calls[0] if function.calls else function.symbol),
            call=self.typed_call(function),
            parameters=rows and f"(const cl_parameter[]){{\n{rows}}}",
            count=len(function.parameters),
            results=len(function.results),
            flags=_flags(function.flags),
            run=self.hook(function, function.run, "int"),
            after=self.hook(function, function.after),
            explain=self.hook(function, function.explain, error="error"),
        )
        self.lines += [
            f"static PyObject *_Atomic keywords_{name};",
            f"static const cl_function function_{name} = {fields};",
            f'static_assert({len(function.parameters)} <= CL_MAX_PARAMETERS, "too many parameters");',
            f"CL_ENTRY(entry_{name}, function_{name})",
        ]

    # ---- The module ----

    def table(self, declaration: str, rows: Iterable[str]) -> None:
        self.lines += [f"static {declaration}[] = {{", *(f"    {row}," for row in rows), "    {0},", "};"]

    def source(self) -> str:
        module = self.module
        self.lines += [
            f"extern cl_module {identifier_of(module.name)};",
            *(f"[[maybe_unused]] static const cl_type {item.key};" for item in module.types),
        ]
        for item in module.types:
            self.type(item)
        for function in module.functions:
            self.function(function)
        self.table("PyMethodDef methods", map(_method, module.functions))
        self.table("const cl_export exports", (f'{{"{name}", &{item.key}}}' for name, item in module.exports.items()))
        self.table("const cl_export dtypes", (f'{{"{name}", &{item.key}}}' for name, item in module.dtypes.items()))
        self.table("const cl_constant constants", (self.constant(*item) for item in module.constants.items()))
        self.table("const cl_former former", map(_former, module.former))
        self.table(
            "const cl_error errors",
            (
                f'{{"{module.name}.{item.name}", {item.status}, "{item.status}", {literal(item.doc)}}}'
                for item in module.errors
            ),
        )
        fields = _fields(
            served=f'{{"{module.name}", cl_module_fill}}',
            library=f"&cl_{self.library.name}_library",
            status=module.status and f"&{module.status.key}",
            error_name=module.error and f'"{module.name}.{module.error}"',
            **{name: name for name in ("methods", "exports", "dtypes", "constants", "former", "errors")},
            **module.hooks,
        )
        self.lines.append(f"cl_module {identifier_of(module.name)} = {fields};")
        return f'{_BANNER}#include "modules/module.h"\n{_includes(self.library)}' + "\n".join(self.lines) + "\n"

    def constant(self, name: str, macro: str) -> str:
        if self.header.macros[macro].body.startswith('"'):
            return f'{{"{name}", .text = {macro}}}'
        return f'{{"{name}", CL_CONSTANT({macro})}}'


def _method(function: Function) -> str:
    arguments = "".join(
        f", {item.name}" + ("" if item.default is None else f"={item.default}") for item in function.arguments
    )
    doc = f"{function.name}($module, /{arguments})\n--\n\n{function.doc}"
    return f'{{"{function.name}", CL_METHOD(entry_{function.name}), CL_FAST, {literal(doc)}}}'


def module_source(library: Library, module: Module) -> str:
    return _ModuleWriter(library, module).source()

"""Gives each C type its shape and its class in one module."""

import re
from dataclasses import replace

from ..parse.ctype import Array, CType, Declaration, Enum, Header, Named, Pointer, Record, is_const
from ..parse.entries import Container, EnumeratorEntry, GroupEntry, MemberEntry, ModuleEntry, TypeEntry
from ..parse.rules import Rules, matches
from . import names
from .api import Callback, Enumerator, Member, Releases, Type

_HIDDEN = re.compile(r"(reserved|internal|padding|unused)\d*")
# What the status dialect showed all the same, in the module's releases up to `reserved_until`.
_ONCE_SHOWN = re.compile(r"(reserved|padding)\d*")
_TEXTS = {"bytes": "bytes", "string": "string", "str": "string"}
_CONTAINERS = {"list": set(), "numpy": {"as_numpy"}, "memoryview": {"as_memoryview"}, "structs": {"as_structs"}}
# The keys of a member that are flags of src/values/tables.h.
_FLAGS = ("optional", "written", "takes_address", "path", "in_place", "on_host", "as_column", "reads_first")


class Types:
    """`options` is the module's table in api/."""

    def __init__(self, header: Header, rules: Rules, options: ModuleEntry) -> None:
        self.header, self.rules, self.options = header, rules, options
        self.dialect = options.dialect
        self.raising = self.dialect == "raising"
        self.all: dict[str, Type] = {}
        self.exports: dict[str, Type] = {}
        self._first_typedef: dict[str, str] = {}
        for name, typedef in header.typedefs.items():
            if isinstance(typedef.type, Named) and typedef.type.name not in header.typedefs:
                self._first_typedef.setdefault(typedef.type.name, name)

    def about(self, *keys: str) -> TypeEntry:
        return self.rules.about("types", TypeEntry, keys, self.dialect)

    def snake_case(self, name: str) -> str:
        return names.snake_case(name, self.options.words)

    def _add(self, created: Type, options: TypeEntry | None = None) -> Type:
        created.key = re.sub(r"\W+", "_", created.key)
        if created.key in self.all:
            return self.all[created.key]
        self.all[created.key] = created
        options = options or TypeEntry()
        if created.has_class and not options.internal:
            for name in (created.name, *options.also):
                if self.exports.setdefault(name, created) is not created:
                    raise self.rules.error(f"two types are named {name}")
        return created

    def _class_name(self, c_name: str, options: TypeEntry) -> str:
        if not self.raising:
            return options.name or c_name
        stem = re.sub(r"_(t|st|enum|union)$", "", names.without_prefix(c_name, self.options.type_prefixes))
        return options.name or names.camel_case(stem)

    # ---- Types without a class ----

    def address(self) -> Type:
        spelling = "intptr_t" if self.raising else "uintptr_t"
        return self._add(Type("address", "address", spelling, "an address", either_sign=self.raising))

    def text(self, style: str = "") -> Type:
        decoded = (style or self.options.text) == "str"
        return self._add(Type(f"text_{decoded}", "text", "char *", "text", {"decoded"} if decoded else set()))

    def characters(self, style: str, count: str = "", item: str = "char") -> Type:
        """`style` is bytes (all of them), string (up to the NUL) or str (that, decoded)."""
        flags = ({"decoded"} if style == "str" else set()) | ({"signed"} if item == "char" else set())
        spelling = f"char[{count}]" if count else "char"
        return self._add(Type(f"{style}_{item}_{count}", _TEXTS[style], spelling, style, flags, count=count))

    def array(self, item: Type, container: Container | None = None, count: str = "") -> Type:
        if not container and self.raising:
            is_sequence = "sequence" in item.flags
            is_number = item.form in ("integer", "float", "address")
            container = "structs" if is_sequence else self.options.numbers if is_number else "list"
        if container == "structs" and "sequence" not in item.flags:
            raise self.rules.error(f"{item.spelling} needs `sequence = true` to stand for an array")
        flags = _CONTAINERS[container or "list"] | ({"raising"} if self.raising else set())
        spelling = f"typeof({item.spelling})[{count or 1}]"
        key = f"array_{item.key}_{container or ''}_{count}"
        return self._add(Type(key, "array", spelling, "array", flags, item=item, count=count))

    def _number(self, name: str) -> Type:
        builtin = self.header.builtin_of(Named(name))
        form = "float" if builtin in ("float", "double") else "bool" if builtin == "bool" else "integer"
        return self._add(Type(f"number_{name}", form, name, name))

    def named(self, text: str) -> Type:
        """A type as api/ writes it: a C name, `T[]`, `bool`, `address`, `text`, or characters with `[N]`."""
        stem, bracket, count = text.rstrip("]").partition("[")
        if stem in _TEXTS:
            return self.characters(stem, count)
        if bracket:
            return self.array(self.named(stem), "list", count)
        if stem == "int_bool":
            return self._add(Type("int_bool", "bool", "int", "bool"))
        if stem in ("address", "text"):
            return self.address() if stem == "address" else self.text()
        return self.of(Named(stem))

    def of(self, ctype: CType) -> Type:
        if isinstance(ctype, Array):
            return self.array(self.of(ctype.item), count=ctype.size)
        if isinstance(ctype, Pointer):
            return self.text() if self.header.builtin_of(ctype.target) == "char" else self.address()
        if not isinstance(ctype, Named):
            raise self.rules.error(f"{self.header.spell(ctype)} is not the type of a value")
        if enum := self.header.enum_of(ctype):
            return self._enum_value(ctype.name, enum)
        if record := self.header.record_of(ctype):
            return self.struct(ctype.name, record)
        if ctype.name not in self.header.typedefs:
            return self._number(ctype.name)
        resolved = self.header.resolve(ctype)
        if self.header.is_opaque(ctype) or self.header.builtin_of(ctype):
            return self._handle(ctype.name)
        return self.of(resolved)

    # ---- Handles ----

    def _family(self, name: str) -> str:
        while True:
            if (family := self.about(name).family) is not None:
                return family
            target = self.header.typedefs[name].type
            if isinstance(target, Pointer) and isinstance(target.target, Named) and target.target.name != "void":
                return target.target.name
            if not isinstance(target, Named) or target.name not in self.header.typedefs:
                return re.sub(r"_v\d+$", "", name)
            if self.about(target.name).family == "":
                return name
            name = target.name

    def _handle(self, name: str) -> Type:
        if (key := f"handle_{name}") in self.all:
            return self.all[key]
        options, opaque = self.about(name), self.header.is_opaque(Named(name))
        if not opaque and (self.raising or options.plain):
            return self._number(name)
        flags, spelling = ({"opaque"}, "uintptr_t") if opaque else (set(), name)
        if self.raising or options.plain:
            return self._add(Type(key, "integer", "intptr_t", name, flags, either_sign=True, family=self._family(name)))
        doc = self.header.typedefs[name].doc
        created = Type(key, "handle", spelling, self._class_name(name, options), flags, has_class=True, doc=doc)
        created.family, created.base = self._family(name), options.base
        created.methods = options.methods
        return self._add(created, options)

    # ---- Enums ----

    def _enum_value(self, name: str, enum: Enum) -> Type:
        if not self.raising:
            return self.enum(name, enum)
        c_name = self._enum_name(name, enum)
        return self._add(Type(f"value_{c_name}", "integer", "int", c_name, either_sign=True))

    def _enum_name(self, name: str, enum: Enum) -> str:
        if name in self.header.typedefs and not self.raising:
            return name
        key = self.header.resolve(Named(name))
        assert isinstance(key, Named)
        return self._first_typedef.get(key.name, enum.tag)

    def enum(self, name: str, enum: Enum) -> Type:
        c_name = self._enum_name(name, enum)
        if (key := f"enum_{c_name}") in self.all:
            return self.all[key]
        options = self.about(c_name)
        created = Type(key, "enum", enum.spelling, self._class_name(c_name, options), has_class=True, doc=enum.doc)
        created.either_sign, created.flags = True, {"raising"} if self.raising else set()
        prefix = options.prefix
        if prefix is None:
            prefix = names.common_prefix(list(enum.enumerators)) if self.raising else ""
        created.enumerators = self.enumerators(enum.enumerators, prefix, "", options.also_prefix, options.capitals)
        return self._add(created, options)

    def enumerators(
        self, docs: dict[str, str], prefix: str, suffix: str = "", also_prefix: str = "", capitals: bool = False
    ) -> list[Enumerator]:
        listed = []
        for c_name, doc in docs.items():
            options = self.rules.about("enumerators", EnumeratorEntry, [c_name], self.dialect)
            name = options.name or names.unreserved(c_name.removeprefix(prefix).removesuffix(suffix))
            name = self.snake_case(name).upper() if capitals else name
            aliases = [c_name.removeprefix(also_prefix)] * bool(also_prefix) if options.also is None else options.also
            listed += [] if options.exclude else [Enumerator(item, c_name, doc) for item in (name, *aliases)]
        return listed

    def group(self, name: str, options: GroupEntry) -> None:
        """An enum made of macros, or where none matches, of another's enumerators."""
        docs = {key: macro.doc for key, macro in self.header.macros.items() if matches(options.members, key)}
        enumerators = [item for enum in self.header.enums.values() for item in enum.enumerators.items()]
        docs = docs or {key: doc for key, doc in enumerators if matches(options.members, key)}
        if not docs and self.rules.is_newest:
            raise self.rules.error(f"[groups] {name}: no macro matches")
        created = Type(f"group_{name}", "enum", options.type, name, {"raising"}, has_class=True, doc=options.doc)
        created.enumerators = self.enumerators(docs, options.prefix, options.suffix)
        if docs:
            self._add(created)

    # ---- Structs ----

    def struct(self, name: str, record: Record) -> Type:
        """In the status dialect each typedef is a subclass of what it names; the other has one class."""
        typedef = self.header.typedefs.get(name)
        if typedef and isinstance(typedef.type, Named):
            inner = self.struct(typedef.type.name, record)
            options = TypeEntry() if self.raising else self.about(name)
            if self.raising or inner.name == name or options.exclude:
                return inner
            alias = Type(f"struct_{name}", "struct", name, name, inner.flags, True, family=inner.family, base=inner)
            alias.members, alias.doc = inner.members, inner.doc
            return self._add(alias, options)
        if (key := re.sub(r"\W+", "_", f"struct_{record.path}")) in self.all:
            return self.all[key]
        first = self._first_typedef.get(name, record.path)
        options = self.about(record.path, first)
        class_name = self._class_name(first if self.raising else record.path, options)
        created = Type(key, "struct", record.spelling, class_name, has_class=True, doc=record.doc)
        created.family = f"{self.dialect} {options.family or record.path}"
        created.flags = {"raising"} if self.raising else set()
        created.flags |= {"sequence"} if options.sequence else set()
        created.methods = options.methods
        self._add(created, options)
        self._add_members(created, record, (record.path, first))
        return created

    def _add_members(self, struct: Type, record: Record, keys: tuple[str, ...]) -> None:
        for declaration, in_union in self.header.flat_members(record):
            options = self.rules.about(
                "members", MemberEntry, (f"{key}.{declaration.name}" for key in keys), self.dialect
            )
            hidden = bool(_HIDDEN.fullmatch(declaration.name)) if options.hidden is None else options.hidden
            if hidden and (not self.raising or declaration.bits):
                if self.options.reserved_until and _ONCE_SHOWN.fullmatch(declaration.name) and not declaration.bits:
                    struct.members.append(self._reserved_member(declaration, in_union))
                continue
            where = f"{record.path}.{declaration.name}"
            if declaration.bits:
                raise self.rules.error(f"{where} is a bit field, which has no offset: hide it")
            name = declaration.name
            if self.raising:
                name = names.unreserved(self.snake_case(name), self.options.reserved_members)
            shape, access = self._member_shape(
                declaration.type, replace(options, address=True) if hidden else options, where
            )
            flags = ({"in_union"} if in_union else set()) | ({"hidden"} if hidden else set())
            member = Member(options.name or name, declaration.name, shape, access, flags, declaration.doc)
            self._describe_member(member, declaration.type, options)
            struct.members.append(member)
        for before, member in zip([None, *struct.members], struct.members, strict=False):
            if member.access == "callback_data":
                if not before or before.c_name != member.other or "sequence" in struct.flags:
                    raise self.rules.error(f"{record.path}.{member.c_name} must follow its callback, in one struct")
                before.other = member.c_name
        for member in struct.members:
            struct.flags |= self._inherited_flags(member, struct)
        if not self.rules.library.resolve and not any(item.initial for item in struct.members):
            struct.flags.add("may_grow")

    def _is_void_pointer(self, ctype: CType) -> bool:
        return isinstance(ctype, Pointer) and self.header.builtin_of(ctype.target) == "void"

    def _reserved_member(self, declaration: Declaration, in_union: bool) -> Member:
        """No library follows a pointer there, so it is a plain number."""
        name, releases = declaration.name, Releases.up_to(self.options.reserved_until)
        shape, access = self._member_shape(declaration.type, MemberEntry(address=True), name)
        flags = {"in_union"} if in_union else set()
        flags |= {"shown_as_address"} if self._is_void_pointer(declaration.type) else set()
        return Member(name, name, shape, "value" if access == "address" else access, flags, "", releases=releases)

    def _describe_member(self, member: Member, ctype: CType, options: MemberEntry) -> None:
        member.access = options.access or member.access
        member.other = options.sets or options.callback
        member.length, member.active = options.length, options.active
        member.initial, member.is_preset = options.initial or options.preset, bool(options.preset)
        member.annotation = options.annotation
        member.detail = self.callback(ctype) if member.access == "callback" else options.detail or None
        member.flags |= {flag for flag in _FLAGS if getattr(options, flag)} | (
            {"sets_count"} if options.sets else set()
        )
        if not self.raising and self._is_void_pointer(ctype):
            member.flags.add("shown_as_address")
        if member.access.startswith("callback"):
            member.flags.add("retained")
        if member.access == "list" and self.raising and options.takes_address is None:
            member.flags.add("takes_address")
        if member.access == "address" and member.length and isinstance(ctype, Pointer) and not is_const(ctype.target):
            member.flags |= {"written"} if options.written is None else set()

    def _inherited_flags(self, member: Member, struct: Type) -> set[str]:
        if member.access == "callback" and not member.other:
            raise self.rules.error(f"{struct.spelling}.{member.c_name}: say which member has `callback =` it")
        if "hidden" in member.flags:
            return set()
        flags = {"preset" if member.is_preset else "versioned"} if member.initial else set()
        if member.access in ("value", "view", "fixed"):
            return flags | (member.type.item or member.type).flags & {"has_pointers", "has_lists"}
        return flags | {"has_pointers"} | ({"has_lists"} if member.access == "list" and member.length else set())

    def _member_shape(self, ctype: CType, options: MemberEntry, where: str) -> tuple[Type, str]:
        resolved = self.header.resolve(ctype)
        if isinstance(resolved, Array):
            return self._fixed_array(resolved, options), "fixed"
        if self.header.callback_of(ctype) and not options.address:
            return self.of(ctype), "callback"
        if self.header.is_opaque(ctype) or not isinstance(resolved, Pointer):
            shape = self.named(options.type) if options.type else self.of(ctype)
            return shape, "view" if shape.form in ("handle", "struct") else "value"
        builtin = self.header.builtin_of(resolved.target)
        if builtin == "void" or options.address or options.access:
            return self.address(), "callback_data" if options.callback else "address"
        if options.length or options.takes_address:
            return self.array(self.of(resolved.target), options.container), "list"
        if builtin == "char":
            return self.text(options.type), "text"
        raise self.rules.error(f"{where} is a pointer: give it a `length`, or `address = true`")

    def _fixed_array(self, ctype: Array, options: MemberEntry) -> Type:
        builtin = self.header.builtin_of(ctype.item)
        style = {"char": self.options.chars, "unsigned char": self.options.bytes}
        chosen = options.type or style.get(builtin, "")
        if chosen not in _TEXTS:
            item = self.named(options.type) if options.type else self.of(ctype.item)
            return self.array(item, options.container, ctype.size)
        shape = self.characters(chosen, ctype.size, builtin)
        if not options.hexadecimal:
            return shape
        flags = shape.flags | {"hexadecimal"}
        return self._add(Type(f"hex_{shape.key}", "bytes", shape.spelling, "bytes", flags, count=shape.count))

    # ---- Callbacks ----

    def callback(self, ctype: CType) -> Callback:
        signature = self.header.callback_of(ctype)
        assert signature
        parameters, data = [], -1
        for index, parameter in enumerate(signature.parameters):
            target = parameter.type.target if isinstance(parameter.type, Pointer) else None
            parameters.append(self.of(target if target and self.header.record_of(target) else parameter.type))
            if data < 0 and target and self.header.builtin_of(target) == "void":
                data = index
        result = None if self.header.builtin_of(signature.result) == "void" else self.of(signature.result)
        failure = self.about(ctype.name).failure if isinstance(ctype, Named) else "0"
        return Callback(signature, result, parameters, data, failure)

    # ---- Every class of the module ----

    def export_all(self) -> None:
        def wanted(*keys: str) -> bool:
            return not self.about(*keys).exclude

        for name in self.header.typedefs:
            ctype = Named(name)
            if not wanted(name):
                continue
            if enum := self.header.enum_of(ctype):
                self.enum(name, enum)
            elif self.header.builtin_of(ctype) != "void" and (
                self.header.record_of(ctype) or self.header.builtin_of(ctype) or self.header.is_opaque(ctype)
            ):
                self.of(ctype)
        for key, enum in self.header.enums.items():
            if enum.tag and key not in self._first_typedef and wanted(enum.tag):
                self.enum(key, enum)
        for key, record in self.header.records.items():
            if record.tag and key not in self._first_typedef and wanted(record.tag):
                self.struct(key, record)
        for name, options in self.rules.named("groups", GroupEntry).items() if self.raising else ():
            self.group(name, options)

    def numbered(self, absent: set[str]) -> dict[str, Type]:
        """`anon_struct0` and so on, which count the untagged structs and unions inside others, less those `absent`."""
        counts, found = {"struct": 0, "union": 0}, {}
        if unknown := absent - {record.path for record in self.header.records.values()}:
            raise self.rules.error(f"earlier: {sorted(unknown)} are no structs or unions")
        for key, record in self.header.records.items():
            is_inner = (not record.tag and record.path not in self.header.typedefs) or not record.spelling
            if is_inner and record.path not in absent:
                keyword = key.partition(" ")[0]
                if record.spelling:
                    found[f"anon_{keyword}{counts[keyword]}"] = self.struct(key, record)
                counts[keyword] += 1
        return found

    def dtypes(self) -> dict[str, Type]:
        structs = [item for item in self.exports.values() if item.form == "struct" and self.raising]
        return {
            self.about(item.key.removeprefix("struct_")).dtype or f"{self.snake_case(item.name)}_dtype": item
            for item in structs
        }

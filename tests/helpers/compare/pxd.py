"""Reads what a .pxd file declares, as Cython sees it."""

from pathlib import Path

from Cython.Compiler import Errors, Main, Options

from .capsules import capsules_of


def _shape(ctype):
    """A type with its typedefs and qualifiers taken off. Structs and enums are compared under their own names."""
    ctype = ctype.resolve()
    if ctype.is_cv_qualified:
        return _shape(ctype.cv_base_type)
    if ctype.is_array:
        return _shape(ctype.base_type), ctype.size
    if ctype.is_ptr:
        return _shape(ctype.base_type), "*"
    if ctype.is_cfunction:
        return _shape(ctype.return_type), [_shape(item.type) for item in ctype.args], ctype.nogil, ctype.exception_check
    return "struct" if ctype.is_struct_or_union else "enum" if ctype.is_enum else str(ctype)


def _members(path, ctype):
    scope = getattr(ctype.resolve(), "scope", None) if ctype.resolve().is_struct_or_union else None
    for member in scope.var_entries if scope else ():
        yield f"{path}.{member.name}", _shape(member.type)
        yield from _members(f"{path}.{member.name}", member.type)


def declarations(library, folder):
    """What Cython finds in the library's .pxd under `folder`: names and members, each with its shape."""
    Errors.init_thread()
    Errors.open_listing_file(None)
    options = Options.CompilationOptions(Options.default_options, include_path=[str(folder)], language_level=3)
    scope = Main.Context.from_options(options).find_module(f"cuda.bindings.cy{library}", need_pxd=True)
    assert not Errors.get_errors_count()
    found = {}
    assert Path(scope.entries[next(iter(capsules_of(library)))].pos[0].filename).is_relative_to(folder)
    for name, entry in scope.entries.items():
        if entry.is_cfunction:
            found[name] = entry.type.signature_string(), entry.type.nogil, entry.type.exception_check
        elif entry.is_type:
            found |= {name: _shape(entry.type), **dict(_members(name, entry.type))}
        elif not entry.type.is_pyobject:
            found[name] = "constant"
    return found

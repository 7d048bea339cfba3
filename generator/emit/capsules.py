"""Writes the C table of a Cython-level module: a trampoline and a capsule for each function."""

from ..model.cython import Capsule, CythonModule
from ..parse.ctype import Array, CType, Named, Pointer, Signature
from .c import identifier_of, literal
from .pxd import builtin_name


def _mangled(module: CythonModule, name: str) -> str:
    """The C name that Cython gives a type which a .pxd defines."""
    return "__pyx_t_" + "".join(f"{len(part)}{part}_" for part in module.name.split(".")) + name


def signature_text(module: CythonModule, ctype: CType, inner: str = "") -> str:
    """The type as Cython writes it in C. Importing modules compare this text with their own."""
    match ctype:
        case Named():
            name = builtin_name(ctype.name).replace("long long", "PY_LONG_LONG").replace("ssize_t", "Py_ssize_t")
            if module.defines(ctype.name) and not module.keeps_c_name(ctype.name):
                *keyword, bare = name.split()
                name = " ".join([*keyword, _mangled(module, bare)])
            return f"{name}{' const' * ctype.const} {inner}"
        case Pointer() | Array():
            assert isinstance(ctype, Pointer), "parameters that are arrays have become pointers"
            pointer = f"*{'const ' * ctype.const}{inner}"
            pointer = pointer if isinstance(ctype.target, Named | Pointer) else f"({pointer})"
            return signature_text(module, ctype.target, pointer)
        case Signature():
            texts = (signature_text(module, item.type).strip() for item in ctype.parameters)
            parameters = ", ".join(text + " " * text.endswith("const") for text in texts)
            return signature_text(module, ctype.result, f"{inner}({parameters or 'void'})")


def _trampoline(module: CythonModule, capsule: Capsule, index: int) -> str:
    header, signature = module.library.header, capsule.symbol.signature
    names = [f"argument{position}" for position in range(len(signature.parameters))]
    declared = ", ".join(header.spell(item.type, name) for item, name in zip(signature.parameters, names, strict=True))
    result = header.spell(signature.result)
    failure = f"({result}){{{capsule.failure or 0}}}" if result != "void" else "(void)0"
    common = f"{index}, {result}, ({failure}), ({declared or 'void'}), ({', '.join(names)})"
    if not capsule.effect:
        return f"CL_TRAMPOLINE({common})"
    position = [item.name for item in signature.parameters].index(capsule.handle)
    is_by_value = header.is_opaque(signature.parameters[position].type)
    handle = names[position] if is_by_value else f"({names[position]} ? *{names[position]} : NULL)"
    return f"CL_{capsule.effect.upper()}_TRAMPOLINE({common}, &cl_{module.library.name}_library, {handle})"


def _row(module: CythonModule, capsule: Capsule, index: int) -> str:
    symbol, library = capsule.symbol, module.library.name
    versions = f"{literal(symbol.request)}, {symbol.version}, {symbol.per_thread_version}"
    place = capsule.place or f'(cl_symbol){{"{symbol.name}", &cl_{library}_library, {versions}}}'
    cells = [
        f'"{capsule.name}"',
        f'"{signature_text(module, capsule.signature)}"',
        f"CL_ENTRY_POINT({index})",
        f"&{place}",
    ]
    if capsule.earlier:
        cells += [f'"{signature_text(module, capsule.earlier[0])}"', str(capsule.earlier[1].until)]
    return f"    {{{', '.join(cells)}}},"


def capsules_source(module: CythonModule) -> str:
    library, capsules = module.library, module.capsules
    table = f"&cl_{library.name}_library, capsules, {len(capsules)}"
    lines = [
        "/* Written by the generator from CUDA's headers and api/. */",
        '#include "modules/capsules.h"',
        f'#include "{library.name}_symbols.h"',
        f'#include "{library.name}/hooks.h"',
        f"#define CL_CAPSULES {identifier_of(module.name)}",
        "extern cl_capsule_module CL_CAPSULES;",
        *(_trampoline(module, capsule, index) for index, capsule in enumerate(capsules)),
        "static const cl_capsule capsules[] = {",
        *(_row(module, capsule, index) for index, capsule in enumerate(capsules)),
        "};",
        f'cl_capsule_module CL_CAPSULES = {{{{"{module.name}", cl_capsules_fill}}, {table}}};',
    ]
    return "\n".join(lines) + "\n"

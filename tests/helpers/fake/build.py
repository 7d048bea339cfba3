"""Writes and compiles a stand-in for a CUDA library from its headers alone.

Of api/ it reads only the list of headers, so a wrong line there cannot agree with itself.
"""

import hashlib
import pickle
import re
import subprocess
from pathlib import Path

from filelock import FileLock
from served import CUDART, IS_WINDOWS, MAJOR

from generator.parse.ctype import Named, Pointer, is_const
from generator.parse.headers import includes_of, read_headers
from generator.parse.rules import Rules
from generator.parse.toolkits import ROOT, compiler

HERE = Path(__file__).parent
FUNCTION_POINTERS = {"vdpGetProcAddress"}  # which src/include/vdpau declares as pointers to numbers
SONAMES = {
    "driver": "libcuda.so.1",
    "runtime": CUDART,
    "nvrtc": f"libnvrtc.so.{MAJOR}",
    "nvjitlink": f"libnvJitLink.so.{MAJOR}",
    "nvvm": "libnvvm.so.4",
    "nvfatbin": f"libnvfatbin.so.{MAJOR}",
    "cufile": "libcufile.so.0",
    "nvml": "libnvidia-ml.so.1",
    "cudla": "libcudla.so.1",
}
if IS_WINDOWS:
    SONAMES = {name: f"{name}_{MAJOR}0_0.dll" for name in ("nvjitlink", "nvfatbin")}
    SONAMES |= {"driver": "nvcuda.dll", "runtime": CUDART, "nvrtc": f"nvrtc64_{MAJOR}0_0.dll"}
    SONAMES |= {"nvvm": "nvvm64_40_0.dll", "nvml": "nvml.dll", "cudla": "cudla.dll"}
ABI = re.compile(r"PFN_(\w+)_v(\d+)(_ptsz|_ptds)?")


def signatures_of(library, header):
    """One function for each prototype, and in the driver also one for each ABI that it ever had."""
    found = {name: item.signature for name, item in header.functions.items() if not item.is_inline}
    if library == "driver":
        # The real NVRTC and its like look for these in a loaded driver, and would follow what they return.
        del found["cuGetProcAddress_v2"], found["cuInit"], found["cuGetExportTable"]
        found |= {name: header.callback_of(Named(name)) for name in header.typedefs if ABI.fullmatch(name)}
    return found


def plain_answer(header, function, signature, names):
    if header.enum_of(signature.result) or header.record_of(signature.result):
        yield "memcpy(&result, &fake_status, sizeof fake_status);"
    elif header.spell(signature.result) == "const char *":
        yield 'result = "text";'
    for parameter, name in zip(signature.parameters, names, strict=True):
        target = parameter.type.target if isinstance(parameter.type, Pointer) else None
        is_scalar = target and (header.is_opaque(target) or header.builtin_of(target) not in ("", "void", "char"))
        if is_scalar and not is_const(target) and parameter.name not in FUNCTION_POINTERS:
            yield f"if ({name}) *{name} = ({header.spell(target)})1;"
        elif target and header.enum_of(target) and not is_const(target):
            yield f"if ({name}) *{name} = {next(iter(header.enum_of(target).enumerators))};"
        elif target and header.spell(target) == "char" and function.startswith("nvml"):
            yield f"if ({name}) *{name} = 0;"
        elif target and header.spell(target) == "const char *" and not is_const(target) and "Get" in function:
            yield f'if ({name}) *{name} = "text";'


def definition(header, index, name, signature):
    names = [f"a{position}" for position in range(len(signature.parameters))]
    declared = ", ".join(map(header.spell, (item.type for item in signature.parameters), names)) or "void"
    is_void = header.builtin_of(signature.result) == "void"
    return (
        f"#undef {name}\n{header.spell(signature.result)} {name}({declared}) {{\n"
        f"    {'int' if is_void else header.spell(signature.result)} result = {{0}};\n"
        f"    if (fake_hook) fake_hook({index}, (const void *[]){{{''.join(f'&{n}, ' for n in names)}0}}, &result);\n"
        f"    else {{ {' '.join(plain_answer(header, name, signature, names))} }}\n"
        f"    {'' if is_void else 'return result;'}\n}}\n"
    )


def layout_expressions(header, signatures):
    """The sizes and offsets that the tests need, as C for the compiler to work out."""
    every = [*signatures.values(), *(item.signature for item in header.functions.values())]
    types = [ctype for item in every for ctype in (item.result, *(parameter.type for parameter in item.parameters))]
    expressions = set()
    for record in header.records.values():
        for member, _ in header.flat_members(record) if record.spelling else ():
            if not member.bits:
                expressions.add(f"offsetof({record.spelling}, {member.name})")
                types.append(member.type)
        expressions |= {f"sizeof({record.spelling})"} if record.spelling else set()
    while types:
        ctype = types.pop()
        resolved = header.resolve(ctype)
        is_tag = isinstance(resolved, Named) and " " in resolved.name and not header.builtin_of(ctype)
        if not is_tag or header.record_of(ctype) or header.enum_of(ctype):
            expressions.add(f"sizeof({header.spell(ctype)})")
        types += filter(None, [getattr(resolved, "target", None), getattr(resolved, "item", None)])
    return sorted(expressions | {name for enum in header.enums.values() for name in enum.enumerators})


def source_of(library, includes, header, signatures, expressions):
    is_driver = library == "driver"
    parts = [includes, '#include "fake.h"\n', '#include "resolver.h"\n' * is_driver]
    parts.append('#include "runtime_resolver.h"\n' * (library == "runtime"))
    for index, (name, signature) in enumerate(signatures.items()):
        parts.append(definition(header, index, f"fake_{name}" if ABI.fullmatch(name) else name, signature))
    if is_driver:
        abis = filter(None, map(ABI.fullmatch, signatures))
        rows = "".join(f'{{"{abi[1]}", {abi[2]}, {int(bool(abi[3]))}, fake_{abi[0]}}},\n' for abi in abis)
        parts.append(f"const fake_entry fake_entries[] = {{\n{rows}{{0}}}};\n")
    return "".join(parts) + "const int64_t fake_numbers[] = {\n" + ",\n".join(expressions) + "};\n"


def build(library):
    """Returns the fake's path, and its (header, signatures, layout expressions). Built once for given inputs."""
    rules = Rules(library, MAJOR)
    options, folders = rules.library, rules.toolkit.include_folders
    includes = includes_of(options.headers, options.defines)
    inputs = [
        *sorted(HERE.glob("*.h")),
        Path(__file__),
        *(ROOT / f"generator/parse/{n}.py" for n in ("ctype", "headers")),
    ]
    inputs += [path for folder in folders for path in sorted([*folder.glob("*.h"), *folder.glob("culean/*.h")])]
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, inputs)) + f"{includes}{folders}{MAJOR}".encode())
    folder = ROOT / "build/fakes" / f"{library}-{digest.hexdigest()[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    path, description = folder / SONAMES[library], folder / "description.pickle"
    with FileLock(folder / "lock"):
        if not description.exists():
            header = read_headers(rules.toolkit, options.headers, options.defines)
            signatures = signatures_of(library, header)
            expressions = layout_expressions(header, signatures)
            (folder / "fake.c").write_text(source_of(library, includes, header, signatures, expressions))
            flags = ["-shared", "-O1", "-w", f'-DFAKE_SONAME="{path.name}"']
            flags += ["-static"] if IS_WINDOWS else ["-fPIC", f"-Wl,-soname,{path.name}", "-Wl,-Bsymbolic"]
            flags += [f"-I{item}" for item in (HERE, *folders)]
            subprocess.run([*compiler(), *flags, folder / "fake.c", "-o", path], check=True)
            description.write_bytes(pickle.dumps((header, signatures, expressions)))
        return path, pickle.loads(description.read_bytes())

"""Makes values of the types in a stub, and checks values against them."""

import ast
import builtins
import ctypes
import importlib
import re

import fake
import numpy
from culean import _engine

from generator.parse.ctype import Pointer

from . import functions_in, parsed

TEXT = ctypes.create_string_buffer(b"text")
EXAMPLES = {
    **dict.fromkeys(["Integer", "Number", "int", "object", "_ArrayLike"], 1),
    **dict.fromkeys(["IntHandle", "Address", "_Data", "KernelArguments"], 0),
    **dict.fromkeys(["Text", "Bytes", "bytes"], b"text"),
    "Texts": [b"text"],
    "Real": 1.0,
    "bool": True,
    "str": "text",
}


def has_type(value, annotation, module):
    match annotation:
        case ast.Constant(value=None):
            return value is None
        case ast.BinOp(left=left, right=right):
            return has_type(value, left, module) or has_type(value, right, module)
        case ast.Subscript(value=ast.Name(id="tuple"), slice=inner):
            items = inner.elts if isinstance(inner, ast.Tuple) else [inner]
            pairs = zip(value, items, strict=True) if type(value) is tuple and len(value) == len(items) else None
            return bool(pairs) and all(has_type(*pair, module) for pair in pairs)
        case ast.Subscript(value=ast.Name(id="list") | ast.Attribute(attr="list"), slice=item):
            return type(value) is list and all(has_type(each, item, module) for each in value)
        case ast.Subscript(value=ast.Name(id="_NDArray"), slice=ast.Attribute(attr=kind)):
            return isinstance(value, numpy.ndarray) and numpy.issubdtype(value.dtype, getattr(numpy, kind))
        case ast.Subscript(value=container):
            return has_type(value, container, module)
        case ast.Attribute(attr="UserData"):
            return True
        case ast.Attribute(value=ast.Name(id=owner), attr=name):
            return isinstance(
                value,
                getattr(
                    {"_builtins": builtins, "_numpy": numpy, "_engine": _engine}.get(owner) or load(owner[1:]), name
                ),
            )
        case ast.Name(id=name) if name.startswith("_One"):
            return isinstance(value, getattr(module, name.removeprefix("_One"))) and len(value) == 1
    cls = getattr(module, annotation.id, None) or getattr(builtins, annotation.id)
    # Zero is what a fake gives and a new struct holds. It may name no member of an enum.
    return type(value) is cls or (type(value) is int and value == 0 and issubclass(cls, _engine.FastEnum))


def load(name):
    return importlib.import_module(f"cuda.bindings.{name}")


def readings(name):
    """Each member of a new struct: where it is, what it reads as, and its annotation."""
    module = load(name)
    arrays = {node.name[4:] for node in parsed(name).body if getattr(node, "name", "").startswith("_One")}
    for owner, function in functions_in(name):
        cls = getattr(module, (owner or "").removeprefix("_One"), None)
        is_getter = any(ast.unparse(item).endswith("property") for item in function.decorator_list)
        if is_getter and cls and issubclass(cls, _engine.Struct):
            for struct in (cls(), cls(2)) if owner in arrays else (cls(),):
                yield f"{owner}.{function.name}", getattr(struct, function.name), function.returns


def example_of(annotation, module):
    """A value of the first form that is accepted."""
    match annotation:
        case ast.BinOp(left=first) | ast.Subscript(value=ast.Name(id="_Literal"), slice=ast.Tuple(elts=[first, *_])):
            return example_of(first, module)
        case ast.Subscript(value=ast.Name(id="_Literal"), slice=member):
            return example_of(member, module)
        case ast.Subscript(value=ast.Name(id="_Callable")):
            return lambda *arguments: None
        case ast.Subscript(value=ast.Name(id="tuple"), slice=ast.Tuple(elts=items)):
            return tuple(example_of(item, module) for item in items)
        case ast.Subscript(slice=item):
            return [example_of(item, module)]
        case ast.Attribute(attr="Pointer" | "Buffer") | ast.Name(id="Buffer"):
            return bytearray(4096)
        case ast.Attribute(attr=name) | ast.Name(id=name) if name in EXAMPLES:
            return EXAMPLES[name]
        case ast.Attribute(value=ast.Name(id=enum), attr=name):
            return getattr(module, enum)[name]
    cls = getattr(module, re.sub(r"^_(.*)_like$", r"\1", annotation.id))
    return next(iter(cls)) if issubclass(cls, int) else cls()


def refused_assignments(name):
    """Assigns to each member a value of the type that its stub accepts. Returns how many, and the type errors."""
    module, count, refused = load(name), 0, []
    for owner, function in functions_in(name):
        cls = getattr(module, (owner or "").removeprefix("_One"), None)
        if cls and any(ast.unparse(item).endswith(".setter") for item in function.decorator_list):
            count += 1
            try:
                setattr(cls(), function.name, example_of(function.args.args[1].annotation, module))
            except TypeError as error:
                refused.append(str(error))
            except (ValueError, IndexError):  # of another length than the member
                pass
    return count, refused


def give_text(call):
    """Fills the text outputs, which a real library never leaves null."""
    header = call.fake.header

    def is_text(ctype):
        return isinstance(ctype, Pointer) and header.builtin_of(ctype.target) == "char"

    for parameter in call.parameters:
        target = getattr(parameter.type, "target", None)
        if is_text(target) and not target.const and call[parameter.name]:
            call.write(parameter.name, ctypes.addressof(TEXT))
    return ctypes.addressof(TEXT) if is_text(call.fake.signatures[call.symbol].result) else None


def call_everything(library, name):
    """Calls each function on a fake. Returns how many there are, how many succeeded, and what the stub got wrong."""
    fake.load("driver")  # the runtime calls it too
    stand_in, module, succeeded, wrong = fake.load(library), load(name), 0, []
    functions = [node for owner, node in functions_in(name) if not owner and node.name != "sizeof"]
    for function in functions:
        arguments = [example_of(item.annotation, module) for item in function.args.args]
        try:
            with stand_in.answering(give_text):
                result = getattr(module, function.name)(*arguments)
        except (TypeError, AttributeError) as error:
            # The first member of an enum may be one that selects no value.
            wrong += [] if "no value type is known" in str(error) else [str(error)]
            continue
        except (ValueError, _engine.StatusError):
            continue
        if not hasattr(module, "sizeof") or not isinstance(result, tuple) or result[0] == 0:
            succeeded += 1
            if not has_type(result, function.returns, module):
                wrong.append(f"{function.name}() gave {result!r}, not {ast.unparse(function.returns)}")
    return len(functions), succeeded, wrong

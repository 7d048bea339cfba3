"""Finds and reads the installed stubs."""

import ast
import functools
from pathlib import Path

import culean

FOLDER = Path(culean.get_include(), "cuda/bindings")


def generated_modules():
    """The modules that api/ describes, by their names below cuda.bindings."""
    from generator.parse.rules import Rules, libraries

    return [module for library in libraries() for module in Rules(library).modules]


@functools.cache
def parsed(module):
    return ast.parse((FOLDER / f"{module.replace('.', '/')}.pyi").read_text(encoding="utf-8"))


def functions_in(module):
    """Every function and method of a stub, with the name of its class or None."""
    for node in parsed(module).body:
        owner = node.name if isinstance(node, ast.ClassDef) else None
        yield from ((owner, item) for item in (node.body if owner else [node]) if isinstance(item, ast.FunctionDef))

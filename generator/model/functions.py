"""Describes a function: its parameters, what they say about each other, and its hooks."""

import re
from collections.abc import Sequence

from ..parse.ctype import Declaration, GeneratorError, Named, Pointer
from ..parse.entries import FunctionEntry, Options
from . import kinds, names
from .api import Callback, Function, Hook, Parameter, Symbol
from .docstrings import function_docstring
from .parameters import Parameters
from .spread import spread


def _link(parameters: list[Parameter]) -> None:
    """Completes what one parameter says about another."""
    by_name = {parameter.c_name: parameter for parameter in parameters}
    for parameter in parameters:
        for name in filter(None, (parameter.other, parameter.second)):
            if name not in by_name:
                raise GeneratorError(f"{parameter.c_name} refers to {name}, which is no parameter")
        if isinstance(parameter.kind, kinds.CallbackData):
            by_name[parameter.other].other = parameter.c_name
        elif "sets_count" in parameter.flags:
            by_name[parameter.other].is_argument = False
    for parameter in parameters:
        if isinstance(parameter.detail, Callback) and parameter.detail.data >= 0 and not parameter.other:
            raise GeneratorError(f"say which parameter has `callback =` {parameter.c_name}")


def _hook(key: str, text: str, parameters: list[Parameter]) -> Hook | None:
    """The C compiler checks the number and the types of its arguments."""
    if not text:
        return None
    if not (found := re.fullmatch(r"(\w+)\((.*)\)", text)):
        raise GeneratorError(f"`{key}` must be a call that names the parameters it uses, such as {text}(@count)")
    hook = Hook(found[1], found[2])
    if unknown := set(hook.slots) - {parameter.c_name for parameter in parameters}:
        raise GeneratorError(f"`{key}`: {', '.join(sorted(unknown))} is no parameter")
    return hook


def _returns(builder: Parameters, symbol: Symbol, entry: FunctionEntry) -> str:
    header, result = builder.header, symbol.signature.result
    if header.builtin_of(result) == "void":
        return "nothing"
    is_status = header.resolve(result) == header.resolve(Named(builder.rules.library.status))
    return entry.returns or ("status" if is_status else "output")


def _parameters(builder: Parameters, symbol: Symbol, keys: Sequence[str], returns: str) -> list[Parameter]:
    def about(name: str) -> Options:
        return builder.rules.options("parameters", (f"{key}.{name}" for key in keys), builder.types.dialect)

    def parameter(declaration: Declaration, **more: str) -> Parameter:
        with builder.rules.at(f"{keys[-1]}.{declaration.name}"):
            return builder.parameter(declaration, about(declaration.name) | more)

    parameters = list(map(parameter, symbol.signature.parameters))
    parameters += [added for item in parameters for added in spread(builder, item, about)]
    _link(parameters)
    if returns == "output":
        parameters.append(parameter(Declaration("return", Pointer(symbol.signature.result)), direction="out"))
    return parameters


def _python_name(builder: Parameters, symbol: Symbol, keys: Sequence[str]) -> str:
    module = builder.types.options
    if not builder.types.raising:
        return keys[-1]
    c_name = symbol.name if len(keys) == 1 and module.keep_versions else keys[-1]
    return builder.types.snake_case(names.without_prefix(c_name, module.prefixes))


def _add_hooks(builder: Parameters, function: Function, entry: FunctionEntry) -> None:
    parameters = function.parameters
    runs = [_hook("run", entry.run, parameters), *(item.kind.hook(item) for item in parameters)]
    if len(chosen := list(filter(None, runs))) > 1:
        raise GeneratorError(f"only one of {[hook.name for hook in chosen]} can run")
    function.run = chosen[0] if chosen else None
    function.after = _hook("after", entry.after, parameters)
    function.explain = _hook("explain", entry.explain, parameters)
    if twin := _hook("calls", entry.calls, parameters):
        function.calls = builder.symbol(twin.name), twin.arguments


def build_function(builder: Parameters, symbol: Symbol, keys: Sequence[str]) -> Function | None:
    """`keys` are the names that api/ may know it by, its own last."""
    rules = builder.rules
    entry = rules.about("functions", FunctionEntry, keys, builder.types.dialect)
    if entry.exclude:
        return None
    with rules.at(keys[-1]):
        returns = _returns(builder, symbol, entry)
        parameters = _parameters(builder, symbol, keys, returns)
        order = {name: index for index, name in enumerate(entry.order)}
        ordered = sorted(parameters, key=lambda item: order.get(item.c_name, len(order)))
        results = [item for item in ordered if item.is_result]
        flags = {
            "raises": builder.types.raising,
            "keeps_gil": rules.lists(rules.library.keep_gil, keys),
            "prepares": any(item.kind.key for item in parameters),
            "finishes": any("written" in item.flags for item in parameters),
            "bare": entry.bare,
            "gives_scalars": all(item.kind.is_scalar for item in results),
        }
        function = Function(
            name=entry.name or names.unreserved(_python_name(builder, symbol, keys)),
            key=keys[-1],
            symbol=symbol,
            parameters=parameters,
            arguments=[item for item in ordered if item.is_argument],
            results=results,
            flags={flag for flag, is_set in flags.items() if is_set},
            doc=entry.doc or symbol.doc,
            returns=returns,
            annotation=entry.annotation,
        )
        _add_hooks(builder, function, entry)
    function.doc = function_docstring(function)
    return function

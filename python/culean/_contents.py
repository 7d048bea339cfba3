"""What a program has: its kernels with their types, its variables, and the names that users know each by."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ._cubin import symbols_of


def _plain(name: str) -> str:
    """The same for the usual ways to write one name."""
    if name.isidentifier():
        return name
    return re.sub(r"^&?(::)?", "", re.sub(r"\s+(?!\w)|(?<!\w)\s+", "", " ".join(name.split())))


class Contents(NamedTuple):
    """Plain data, which the cache and pickles hold. It is keyed by symbol."""

    kernels: dict[str, str | None]  # with the signature, where that is known
    variables: list[str]
    names: dict[str, list[str]]  # from a name to its symbols
    asked: list[str]  # the kernels whose signature the compiler has told

    def _add_name(self, name: str, symbol: str) -> None:
        if symbol not in self.names.setdefault(_plain(name), []):
            self.names[_plain(name)].append(symbol)

    def add_symbols(self, kernels: Iterable[str], variables: Iterable[str]) -> None:
        from ._mangled import read_symbol

        self.variables.extend(variables)
        found = {symbol: read_symbol(symbol) for symbol in kernels}
        self.kernels.update({symbol: item.signature for symbol, item in found.items()})
        for symbol, item in (*found.items(), *((symbol, read_symbol(symbol)) for symbol in self.variables)):
            self._add_name(item.name, symbol)

    def add_names(self, lowered: dict[str, str]) -> None:
        self.names.update({_plain(name): [symbol] for name, symbol in lowered.items()})

    def add_signatures(self, told: dict[str, str]) -> None:
        for name, signature in told.items():
            # The symbol of an `extern "C"` kernel has no namespace.
            last = name.rpartition("::")[2]
            symbols = self.names.get(_plain(name)) or [last] * (last in self.kernels and last not in self.asked)
            if len(symbols) == 1 and symbols[0] in self.kernels:
                self.kernels[symbols[0]] = signature
                self.asked.append(symbols[0])
                self._add_name(name, symbols[0])

    def unasked(self) -> list[str]:
        """The kernels that the compiler could tell more about: a symbol says little of a struct or an enum."""
        return [
            name
            for name, (symbol, *others) in self.names.items()
            if not others and symbol in self.kernels and symbol not in self.asked and not symbol.startswith("__")
            if re.search("struct|void", "void" if self.kernels[symbol] is None else str(self.kernels[symbol]))
        ]

    def find(self, name: str, kind: str) -> str:
        """The symbol of a `kernel` or a `variable`."""
        if not isinstance(name, str):
            raise TypeError(f"{kind}(): name: expected a str, got {type(name).__name__}")
        known = self.kernels if kind == "kernel" else self.variables
        symbols = [name] if name in known else [item for item in self.names.get(_plain(name), ()) if item in known]
        if len(symbols) > 1:
            raise LookupError(f"the program has several {kind}s {name!r}: give one of their symbols, {symbols}")
        if not symbols:
            names = [key for key, items in self.names.items() if items[0] in known]
            advice = f": for a template, compile with names=[{name!r}]" * ("<" in name)
            raise LookupError(
                f"the program has no {kind} {name!r}{advice}. It has {names[:20]}{' and more' * (len(names) > 20)}"
            )
        return symbols[0]


def of_symbols(kernels: Iterable[str], variables: Iterable[str] = ()) -> Contents:
    contents = Contents({}, [], {}, [])
    contents.add_symbols(kernels, variables)
    return contents


def contents_of(cubin: bytes) -> Contents:
    return of_symbols(*symbols_of(cubin))

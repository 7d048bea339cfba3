"""The base and the metaclass of the enums."""

from culean._engine import FastEnum, FastEnumMetaclass

__all__ = ["FastEnum", "FastEnumMetaclass"]

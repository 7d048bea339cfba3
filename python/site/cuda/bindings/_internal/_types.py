"""The bases that the modules' classes share."""

from culean._engine import Handle, ListTooShortError, RaisingStruct, StatusError, StatusStruct, Struct, StructArray

__all__ = ["Handle", "ListTooShortError", "RaisingStruct", "StatusError", "StatusStruct", "Struct", "StructArray"]

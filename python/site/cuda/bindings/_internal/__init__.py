"""The names that packages built on cuda.bindings import from here."""

from culean._switch import search_path as _search_path

__path__ = _search_path("_internal")

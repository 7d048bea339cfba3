"""The names that packages built on cuda.bindings import from here."""

"""Checked kernel launches."""

__import__("culean._engine")._engine.fill(globals())

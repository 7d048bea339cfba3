"""The distribution that stands for `cuda-bindings` where culean serves it alone. Its files are culean's."""

import importlib.metadata
import os
from pathlib import Path

from . import _switch

_SITE = Path(__file__).parent.parent


class ApiDistribution(importlib.metadata.Distribution):
    def read_text(self, filename: str) -> str | None:
        if filename == "METADATA":
            return (
                f"Metadata-Version: 2.1\nName: cuda-bindings\nVersion: {_switch.release}\nSummary: Served by culean\n"
            )
        ours = next(iter(importlib.metadata.distributions(name="culean", path=[str(_SITE)])), None)
        return ours.read_text(filename) if ours and filename == "RECORD" else None

    def locate_file(self, path: str | os.PathLike[str]) -> Path:
        return _SITE / path

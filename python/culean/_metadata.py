"""The distribution that stands for `cuda-bindings` while culean serves it."""

import importlib.metadata
import os
from pathlib import Path

from ._switch import API_VERSION, FOLDER


class ApiDistribution(importlib.metadata.Distribution):
    def read_text(self, filename: str) -> str | None:
        metadata = f"Metadata-Version: 2.1\nName: cuda-bindings\nVersion: {API_VERSION}\nSummary: Served by culean\n"
        return metadata if filename == "METADATA" else None

    def locate_file(self, path: str | os.PathLike[str]) -> Path:
        return Path(FOLDER).parent.parent / path

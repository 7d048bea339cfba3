"""The settings that come from environment variables."""

import os

_WORDS = {"": False, "false": False, "no": False, "off": False, "true": True, "yes": True, "on": True}


def flag(name: str) -> bool:
    text = os.environ.get(name, "").strip().lower()
    if text in _WORDS:
        return _WORDS[text]
    try:
        return int(text) != 0
    except ValueError:
        raise ValueError(f"{name} must be 0 or 1, not {os.environ[name]!r}") from None


def per_thread_default_stream() -> bool:
    return flag("CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM")

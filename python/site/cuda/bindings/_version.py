"""The API level, where cuda.core up to 1.2 looks for it before it offers `cuda.core.system`."""

from culean._switch import API_VERSION

__version__ = API_VERSION
__version_tuple__ = tuple(map(int, API_VERSION.split(".")))

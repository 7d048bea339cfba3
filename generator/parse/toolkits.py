"""The sets of CUDA headers that a build is made from, one for each major version, and the compiler that reads them."""

import functools
import hashlib
import importlib.metadata
import importlib.util
import os
import re
import shlex
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path

from .ctype import GeneratorError

ROOT = Path(__file__).resolve().parents[2]

# The folders of NVIDIA's wheels, below `nvidia`. The first has the runtime.
_WHEELS = {12: ("cuda_runtime", "cuda_nvcc", "cuda_nvrtc", "cuda_profiler_api", "cufile"), 13: ("cu13",)}
MAJORS = tuple(_WHEELS)


def compiler() -> list[str]:
    return shlex.split(os.environ.get("CC", "cc"))


@functools.cache
def is_for_windows() -> bool:
    """Whether the compiler's target is, which need not be the machine that it runs on."""
    return "mingw" in subprocess.check_output([*compiler(), "-dumpmachine"], text=True)


@functools.cache
def _wheel(name: str) -> Path:
    spec = importlib.util.find_spec("nvidia")
    for location in spec.submodule_search_locations or () if spec else ():
        if any(Path(location, name, "include").glob("*.h")):
            return Path(location, name)
    raise GeneratorError(f"nvidia/{name}/include is missing: install the build requirements in pyproject.toml")


def licences() -> dict[str, Path]:
    """The licence file of each of NVIDIA's wheels that the build reads."""
    required = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["build-system"]["requires"]
    found = {}
    for name in (item.partition("==")[0] for item in required if item.startswith("nvidia-")):
        if "cufile" in name and is_for_windows():
            continue
        files = [
            file for file in importlib.metadata.files(name) or () if re.search(r"(?i)info/.*licen", file.as_posix())
        ]
        if not files:
            raise GeneratorError(f"{name} has no licence file, which culean's wheel has to carry")
        found[name] = Path(files[0].locate())
    return found


@dataclass(frozen=True)
class Toolkit:
    major: int = MAJORS[-1]

    @property
    def root(self) -> Path:
        """The folder with the runtime's include/ and lib/."""
        return _wheel(_WHEELS[self.major][0])

    @property
    def include_folders(self) -> list[Path]:
        names = [name for name in _WHEELS[self.major] if name != "cufile" or not is_for_windows()]
        return [ROOT / "src/include", *(_wheel(name) / "include" for name in names)]

    @functools.cached_property
    def version(self) -> tuple[int, int]:
        number = int(self.compile("#include <cuda.h>\nCUDA_VERSION", "-E", "-P").split()[-1])
        return number // 1000, number % 1000 // 10

    def digest(self) -> str:
        digest = hashlib.sha256()
        for folder in self.include_folders:
            for path in sorted([*folder.glob("*.h"), *folder.glob("crt/*.h"), *folder.glob("culean/*.h")]):
                digest.update(path.read_bytes())
        return digest.hexdigest()

    def compile(self, source: str, *options: str) -> str:
        """What the compiler prints for C source that may include these headers."""
        command = [*compiler(), "-xc", *(f"-I{folder}" for folder in self.include_folders), *options, "-o", "-", "-"]
        done = subprocess.run(command, input=source, capture_output=True, encoding="utf-8", errors="replace")
        if done.returncode:
            raise GeneratorError(done.stderr)
        return done.stdout

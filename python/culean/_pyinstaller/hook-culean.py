"""What a frozen program needs of culean. PyInstaller cannot see it, since compiled modules import it."""

from pathlib import Path

from PyInstaller.utils.hooks import collect_submodules, copy_metadata

import culean
from culean import _switch


def placed(folder: Path, pattern: str, destination: str) -> list[tuple[str, str]]:
    return [(str(path), str(destination / path.parent.relative_to(folder))) for path in folder.glob(pattern)]


_package = Path(culean.__file__).parent
binaries = [item for ending in ("so", "pyd", "dll") for item in placed(_package, f"**/*.{ending}", "culean")]
datas = placed(_package, "site/**/*.py", "culean")
hiddenimports = [f"culean.{path.stem}" for path in _package.glob("_*.py") if not path.stem.startswith("__")]
hiddenimports += (
    collect_submodules("culean._compiler")
    + collect_submodules("culean._system")
    + collect_submodules("cuda.pathfinder")
)

# The installed release tells the frozen program what culean stands in for, and runs under CULEAN=off.
if _nvidia := _switch.find_nvidia():
    datas += placed(Path(_nvidia[0]), "_[_v]*.py", "cuda/bindings") + copy_metadata("cuda-bindings")
    hiddenimports += ["cuda.bindings._version", "cuda.bindings.utils"]

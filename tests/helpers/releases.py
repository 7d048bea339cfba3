"""Earlier releases of cuda-bindings, each in a folder of its own. Run this file to install them."""

import subprocess
import sys
import sysconfig
from pathlib import Path

# The last of each series, and each of 12.9's shapes, with the newest Python that it has wheels for.
RELEASES = {"12.9.4": (3, 14), "12.9.6": (3, 14), "12.9.10": (3, 14), "12.9.11": (3, 15)}
RELEASES |= {"13.0.3": (3, 14), "13.2.0": (3, 14), "13.3.1": (3, 14), "13.4.4": (3, 15)}
AVAILABLE = [version for version, python in RELEASES.items() if sys.version_info[:2] <= python]
BOOTSTRAP = Path(f"cuda/bindings/__init__{sysconfig.get_config_var('EXT_SUFFIX')}")


def folder_of(version):
    """First on a process's path, it has that release with culean beside it."""
    return Path(sys.prefix, "releases", version)


def install(version):
    folder = folder_of(version)
    options = ["--quiet", "--no-deps", "--only-binary=:all:", "--upgrade", f"--target={folder}"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, f"cuda-bindings=={version}"], check=True)
    (folder / BOOTSTRAP).symlink_to(sysconfig.get_path("platlib") / BOOTSTRAP)


if __name__ == "__main__":
    for release in AVAILABLE:
        install(release)

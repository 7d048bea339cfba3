"""Virtual environments that are put together from the installed packages, with no network and no build."""

import importlib.metadata
import os
import subprocess
import sysconfig
import textwrap
import venv
from pathlib import Path

import culean
from compare import HELPERS
from releases import BOOTSTRAP

SITE = Path(culean.__file__).parent.parent


def files_of(distribution):
    """The files that a distribution installs, relative to site-packages."""
    if distribution == "culean":
        inside = [path.relative_to(SITE) for path in (SITE / "culean").rglob("*") if path.is_file()]
        files = [*inside, Path("culean.pth"), BOOTSTRAP]
    else:
        (installed,) = importlib.metadata.distributions(name=distribution, path=[str(SITE)])
        files = map(Path, installed.files)
    return [path for path in files if not {"__pycache__", ".."} & set(path.parts)]


class Environment:
    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.folder, self.executable = folder, folder / "bin/python"
        self.settings = {}
        self.site = Path(sysconfig.get_path("platlib", "venv", {"base": folder, "platbase": folder}))

    def link(self, *paths):
        """Makes files or folders of the running environment appear in this one."""
        for path in paths:
            (self.site / path).parent.mkdir(parents=True, exist_ok=True)
            (self.site / path).symlink_to(SITE / path)
        return self

    def python(self, code, *options, check=True, **settings):
        """Runs code that can import the tests' helpers. Returns the finished process."""
        variables = {name: value for name, value in os.environ.items() if name != "CULEAN"}
        variables |= {"PYTHONPATH": f"{HELPERS}{os.pathsep}{HELPERS.parents[1]}", **self.settings, **settings}
        command = [self.executable, *options, "-c", textwrap.dedent(code)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, env=variables, cwd=self.folder)
        assert not check or done.returncode == 0, f"exit {done.returncode}\n{done.stdout}{done.stderr}"
        return done


def only_culean(folder):
    return Environment(folder).link("culean", "culean.pth", BOOTSTRAP)


def like_ours(folder, has_nvidia):
    """All that the running environment has, with or without NVIDIA's cuda-bindings."""
    names = [path.name for path in SITE.iterdir()]
    if has_nvidia:
        return Environment(folder).link(*names)
    others = [name for name in names if name != "cuda" and not name.startswith("cuda_bindings-")]
    return Environment(folder).link(*others, "cuda/core", "cuda/pathfinder", BOOTSTRAP)

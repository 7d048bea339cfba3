"""usage: python tools/platforms.py wheels | test PLATFORM [PYTEST ARGUMENTS]

wheels   leaves in dist/ an sdist, and the wheels that are built from it
test     runs tests on another platform's wheel, under emulation

PYTHONS lists the versions, such as "3.13 3.14t". Compilers, Pythons and the emulator come from conda-forge.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HOME = ROOT / "build/platforms"
GLIBC = 28
# By machine: conda's name for it, and the newest GCC that conda-forge has for it.
MACHINES = {"x86_64": ("linux-64", 16), "aarch64": ("linux-aarch64", 15)}


def run(*command: object, **settings: object) -> None:
    variables = os.environ | {name: str(value) for name, value in settings.items()}
    subprocess.run(list(map(str, command)), check=True, cwd=ROOT, env=variables)


def once(folder: Path, *command: object) -> Path:
    """Runs a command that fills the folder, unless that same command has."""
    stamp, text = folder.with_name(f"{folder.name}.done"), shlex.join(map(str, command))
    if not (folder.exists() and stamp.exists() and stamp.read_text() == text):
        shutil.rmtree(folder, ignore_errors=True)
        stamp.unlink(missing_ok=True)
        run(*command)
        stamp.write_text(text)
    return folder


def conda(name: str, platform: str, *packages: str) -> Path:
    if not shutil.which("micromamba"):
        sys.exit("micromamba is missing. It fetches the compilers and Pythons: see https://mamba.readthedocs.io")
    options = "--yes", "--quiet", "--no-pyc", "--channel=conda-forge", f"--platform={platform}"
    return once(HOME / name, "micromamba", "create", *options, f"--prefix={HOME / name}", *packages)


def requirements(*groups: str) -> list[str]:
    command = [sys.executable, str(ROOT / "tools/requirements.py"), *groups]
    return subprocess.check_output(command, text=True).splitlines()


@dataclass(frozen=True)
class Target:
    machine: str
    python: str

    @property
    def tag(self) -> str:
        return f"manylinux_2_{GLIBC}_{self.machine}"

    def toolchain(self) -> Path:
        platform, gcc = MACHINES[self.machine]
        return conda(f"{self.machine}-gcc", "linux-64", f"gcc_impl_{platform}={gcc}", f"sysroot_{platform}=2.{GLIBC}")

    def program(self, name: str) -> Path:
        return self.toolchain() / f"bin/{self.machine}-conda-linux-gnu-{name}"

    def prefix(self) -> Path:
        package = f"python-freethreading={self.python[:-1]}" if self.python.endswith("t") else f"python={self.python}"
        return conda(f"{self.machine}-python{self.python}", MACHINES[self.machine][0], package)

    def packages(self, name: str, wanted: list[str]) -> Path:
        """A folder with the target's wheels. This machine's Python of the same version resolves them."""
        folder, host = HOME / f"{self.machine}-{name}{self.python}", Target("x86_64", self.python).prefix()
        minors = [f"manylinux_2_{minor}" for minor in range(GLIBC, 4, -1)]
        options = [f"--platform={tag}_{self.machine}" for tag in (*minors, "manylinux2014", "manylinux2010")]
        options += ["--quiet", "--only-binary=:all:", "--no-compile", f"--target={folder}"]
        return once(folder, sys.executable, "-m", "pip", f"--python={host}/bin/python", "install", *options, *wanted)

    def build(self, source: Path, into: Path, *options: str) -> Path:
        """The generator runs here, on the target's headers and with its compiler. Returns the wheel."""
        version = self.python.replace(".", "")
        defined = {
            "Python_INCLUDE_DIR": self.prefix() / f"include/python{self.python}",
            "CMAKE_STRIP": self.program("strip"),
            "CULEAN_OLDEST_GCC": MACHINES[self.machine][1],
            "CULEAN_WERROR": "ON",
        }
        with tempfile.TemporaryDirectory() as folder:
            run(
                *(
                    sys.executable,
                    "-m",
                    "pip",
                    f"--python={Target('x86_64', self.python).prefix()}/bin/python",
                    "wheel",
                ),
                *("--quiet", "--no-build-isolation", "--no-deps", f"--wheel-dir={folder}", *options, source),
                *(f"-Ccmake.define.{name}={value}" for name, value in defined.items()),
                CC=self.program("gcc"),
                PYTHONPATH=self.packages("build", requirements()),
                SETUPTOOLS_EXT_SUFFIX=f".cpython-{version}-{self.machine}-linux-gnu.so",
                _PYTHON_HOST_PLATFORM=self.tag,
            )
            (built,) = Path(folder).glob("*.whl")
            self.audit(built)
            into.mkdir(exist_ok=True)
            return Path(shutil.copy(built, into))

    def audit(self, wheel: Path) -> None:
        report = json.loads(subprocess.check_output([sys.executable, "-m", "auditwheel", "show", "--json", wheel]))
        found = re.fullmatch(rf"manylinux_2_(\d+)_{self.machine}", report["overall_tag"])
        if not found or int(found[1]) > GLIBC or not wheel.name.endswith(f"-{self.tag}.whl"):
            sys.exit(f"{wheel.name} should be {self.tag}, and auditwheel finds {report['overall_tag']}")

    def emulated_python(self, site: Path) -> Path:
        """A virtual environment whose `python` is a script, so that the processes that it starts are emulated too."""
        folder, qemu = HOME / f"{self.machine}-venv", conda("qemu", "linux-64", f"qemu-execve-{self.machine}")
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(site, folder / f"lib/python{self.python}/site-packages", copy_function=os.link)
        (folder / "pyvenv.cfg").write_text(f"home = {self.prefix()}/bin\n")
        (script := folder / "bin/python").parent.mkdir()
        sysroot = self.toolchain() / f"{self.machine}-conda-linux-gnu/sysroot"
        command = [qemu / f"bin/qemu-execve-{self.machine}", "-L", sysroot, "-0", script, self.prefix() / "bin/python"]
        script.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        script.chmod(0o755)
        return script


def wheels(pythons: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        run(sys.executable, "-m", "build", "--sdist", "--no-isolation", f"--outdir={folder}")
        (sdist,) = Path(folder).glob("*.tar.gz")
        with tarfile.open(sdist) as archive:
            archive.extractall(folder, filter="data")
        for target in (Target(machine, python) for python in pythons for machine in MACHINES):
            target.build(Path(folder, sdist.name.removesuffix(".tar.gz")), ROOT / "dist")
        shutil.copy(sdist, ROOT / "dist")


def test(target: Target, arguments: list[str]) -> None:
    """The call routine is shared, which builds in a third of the time."""
    quick = f"-Cbuild-dir={HOME}/{target.machine}-objects{target.python}", "-Ccmake.define.CULEAN_INLINE_CALLS=OFF"
    wheel = target.build(ROOT, HOME / "wheels", *quick)
    python = target.emulated_python(target.packages("test", requirements("emulated")))
    shutil.unpack_archive(wheel, python.parents[1] / f"lib/python{target.python}/site-packages", "zip")
    run(python, "-m", "pytest", *arguments, CC=target.program("gcc"))


if __name__ == "__main__":
    versions = os.environ.get("PYTHONS", "").split() or ["3.13"]
    try:
        match sys.argv[1:]:
            case ["wheels"]:
                wheels(versions)
            case ["test", "aarch64" as machine, *rest]:
                for each in versions:
                    test(Target(machine, each), rest)
            case _:
                sys.exit(__doc__)
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)

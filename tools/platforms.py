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
# The extension modules' imports that every Windows with Python has.
WINDOWS_DLLS = re.compile(r"(?i)kernel32\.dll|api-ms-win-crt-.*|python3\d+t?\.dll")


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


def conda(folder: Path, platform: str, *packages: str) -> Path:
    if not shutil.which("micromamba"):
        sys.exit("micromamba is missing. It fetches the compilers and Pythons: see https://mamba.readthedocs.io")
    options = "--yes", "--quiet", "--no-pyc", "--channel=conda-forge", f"--platform={platform}"
    return once(folder, "micromamba", "create", *options, f"--prefix={folder}", *packages)


def requirements(*groups: str) -> list[str]:
    command = [sys.executable, str(ROOT / "tools/requirements.py"), *groups]
    return subprocess.check_output(command, text=True).splitlines()


def pip_command(python: str) -> list[str]:
    """On this machine's Python of that version."""
    return [sys.executable, "-m", "pip", f"--python={Linux(python).prefix()}/bin/python", "--quiet"]


@dataclass(frozen=True)
class Linux:
    python: str

    machine, conda_platform = "x86_64", "linux-64"
    gcc = 16  # the newest that conda-forge has for it

    @property
    def tag(self) -> str:
        return f"manylinux_2_{GLIBC}_{self.machine}"

    def folder(self, name: str) -> Path:
        return HOME / f"{self.conda_platform}-{name}{self.python}"

    def toolchain(self) -> Path:
        packages = f"gcc_impl_{self.conda_platform}={self.gcc}", f"sysroot_{self.conda_platform}=2.{GLIBC}"
        return conda(HOME / f"{self.conda_platform}-gcc", "linux-64", *packages)

    def program(self, name: str) -> Path:
        return self.toolchain() / f"bin/{self.machine}-conda-linux-gnu-{name}"

    def prefix(self) -> Path:
        package = f"python-freethreading={self.python[:-1]}" if self.python.endswith("t") else f"python={self.python}"
        return conda(self.folder("python"), self.conda_platform, package)

    def older_tags(self) -> list[str]:
        names = [*(f"manylinux_2_{minor}" for minor in range(GLIBC - 1, 4, -1)), "manylinux2014", "manylinux2010"]
        return [f"{name}_{self.machine}" for name in names]

    def packages(self, name: str, wanted: list[str]) -> Path:
        """A folder with the target's wheels."""
        options = [f"--platform={tag}" for tag in (self.tag, *self.older_tags())]
        options += ["--only-binary=:all:", "--no-compile", "--root-user-action=ignore", f"--target={self.folder(name)}"]
        return once(self.folder(name), *pip_command(self.python), "install", *options, *wanted)

    def suffix(self) -> str:
        return f".cpython-{self.python.replace('.', '')}-{self.machine}-linux-gnu.so"

    def definitions(self) -> dict[str, object]:
        return {"CULEAN_PYTHON_HEADERS": self.prefix() / f"include/python{self.python}"}

    def build(self, source: Path, into: Path, *options: str) -> Path:
        """The generator runs here, on the target's headers and with its compiler. Returns the wheel."""
        defined = {"CMAKE_STRIP": self.program("strip"), "CULEAN_OLDEST_GCC": self.gcc, "CULEAN_WERROR": "ON"}
        abi = f"cp{self.python.replace('.', '')}"
        tags = f"{abi.removesuffix('t')}-{abi}-{self.tag}"
        with tempfile.TemporaryDirectory() as folder:
            run(
                *pip_command(self.python),
                *("wheel", "--no-build-isolation", "--no-deps", f"--wheel-dir={folder}", *options, source),
                f"-Cwheel.tags={tags}",
                *(f"-Ccmake.define.{name}={value}" for name, value in (defined | self.definitions()).items()),
                CC=self.program("gcc"),
                PYTHONPATH=self.packages("build", requirements()),
                SETUPTOOLS_EXT_SUFFIX=self.suffix(),
            )
            (built,) = Path(folder).glob(f"*-{tags}.whl")
            self.audit(built)
            into.mkdir(exist_ok=True)
            return Path(shutil.copy(built, into))

    def audit(self, wheel: Path) -> None:
        report = json.loads(subprocess.check_output([sys.executable, "-m", "auditwheel", "show", "--json", wheel]))
        if report["overall_tag"] not in (self.tag, *self.older_tags()):
            sys.exit(f"{wheel.name} is {report['overall_tag']}, says auditwheel")

    def environment(self, site: str) -> Path:
        """A new virtual environment with the tests' packages in its folder `site`."""
        shutil.rmtree(folder := self.folder("venv"), ignore_errors=True)
        shutil.copytree(self.packages("test", requirements("emulated")), folder / site, copy_function=os.link)
        return folder

    def starter(self, script: Path) -> list[object]:
        """The command that starts Python on the oldest glibc, under that script's name."""
        system = self.toolchain() / f"{self.machine}-conda-linux-gnu/sysroot"
        qemu = conda(HOME / f"{self.machine}-qemu", "linux-64", f"qemu-execve-{self.machine}")
        return [qemu / f"bin/qemu-execve-{self.machine}", "-L", system, "-0", script, self.prefix() / "bin/python"]

    def test(self, wheel: Path, arguments: list[str]) -> None:
        """`python` is a script, so that the processes that the tests start are emulated too."""
        folder = self.environment(site := f"lib/python{self.python}/site-packages")
        shutil.unpack_archive(wheel, folder / site, "zip")
        (folder / "pyvenv.cfg").write_text(f"home = {self.prefix()}/bin\n")
        (script := folder / "bin/python").parent.mkdir()
        script.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, self.starter(script)))} "$@"\n')
        script.chmod(0o755)
        run(script, "-m", "pytest", *arguments, CC=self.program("gcc"))


class Arm(Linux):
    machine, conda_platform, gcc = "aarch64", "linux-aarch64", 15


class Windows(Linux):
    conda_platform, gcc, tag = "win-64", 15, "win_amd64"

    def toolchain(self) -> Path:
        return conda(HOME / "win-64-gcc", "linux-64", f"gcc_impl_win-64={self.gcc}")

    def program(self, name: str) -> Path:
        return self.toolchain() / f"bin/x86_64-w64-mingw32-{name}"

    def older_tags(self) -> list[str]:
        return []

    def packages(self, name: str, wanted: list[str]) -> Path:
        """The bindings have EGL's and VDPAU's names everywhere, but only Linux's wheels have their headers."""
        # pip goes by this machine's markers.
        wanted = [item for item in wanted if "sys_platform == 'linux'" not in item] + ["colorama"]
        folder, linux = super().packages(name, wanted), Linux(self.python).packages("build", requirements())
        for header in linux.glob("nvidia/*/include/*.h"):
            if re.search("(?i)egl|vdpau", header.name) and not (copy := folder / header.relative_to(linux)).exists():
                shutil.copy(header, copy)
        return folder

    def suffix(self) -> str:
        return f".cp{self.python.replace('.', '')}-win_amd64.pyd"

    def definitions(self) -> dict[str, object]:
        return {
            "CMAKE_SYSTEM_NAME": "Windows",
            "CMAKE_RC_COMPILER": self.program("windres"),
            "CMAKE_C_FLAGS": "-DPy_GIL_DISABLED=1" * self.python.endswith("t"),
            "CULEAN_PYTHON_HEADERS": self.prefix() / "include",
            "CULEAN_PYTHON_LIBRARY": self.prefix() / f"libs/python{self.python.replace('.', '')}.lib",
        }

    def audit(self, wheel: Path) -> None:
        shutil.unpack_archive(wheel, folder := wheel.with_suffix(""), "zip")
        for binary in (*folder.rglob("*.pyd"), *folder.rglob("culean_cudart??.dll")):
            listing = subprocess.check_output([self.program("objdump"), "-p", binary], text=True)
            if others := [name for name in re.findall(r"DLL Name: (.+)", listing) if not WINDOWS_DLLS.fullmatch(name)]:
                sys.exit(f"{binary.name} needs {others}")

    def test(self, wheel: Path, arguments: list[str]) -> None:
        if not shutil.which("wine"):
            sys.exit("Wine is missing. On Debian: apt-get install --no-install-recommends wine wine64")
        folder = self.environment(site := "Lib/site-packages")
        shutil.copytree(
            self.prefix(),
            folder,
            copy_function=os.link,
            ignore=shutil.ignore_patterns("site-packages"),
            dirs_exist_ok=True,
        )
        shutil.unpack_archive(wheel, folder / site, "zip")
        # Wine lacks what platform.machine() calls, and NumPy needs conda's own C runtime.
        (folder / site / "no_wmi.pth").write_text("import sys; sys.modules['_wmi'] = None\n")
        wine = {
            "WINEPREFIX": HOME / "wine",
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml=",
            "LC_ALL": "C.UTF-8",
        }
        os.environ.update({name: str(value) for name, value in wine.items()})
        once(HOME / "wine", "wine", "winecfg", "-v", "win10")
        os.environ["WINEDLLOVERRIDES"] += ";ucrtbase=n,b;winedbg.exe=d"
        compiler: dict[str, object] = {"HOST_CC": self.program("gcc"), "HOST_DRIVE_C": HOME / "wine/drive_c"}
        compiler |= {"CC": shlex.join([f"Z:{folder}/python.exe", "-S", f"Z:{ROOT}/tools/wine_cc.py"])}
        # Python for Windows takes only pipes for its standard streams.
        command = shlex.join(["wine", str(folder / "python.exe"), "-m", "pytest", *arguments])
        run("bash", "-o", "pipefail", "-c", f"true | {command} 2>&1 | cat", **compiler)


TARGETS = {"x86_64": Linux, "aarch64": Arm, "windows": Windows}


def wheels(pythons: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        run(sys.executable, "-m", "build", "--sdist", "--no-isolation", f"--outdir={folder}")
        (sdist,) = Path(folder).glob("*.tar.gz")
        with tarfile.open(sdist) as archive:
            archive.extractall(folder, filter="data")
        for target in (cls(python) for python in pythons for cls in TARGETS.values()):
            target.build(Path(folder, sdist.name.removesuffix(".tar.gz")), ROOT / "dist")
        shutil.copy(sdist, ROOT / "dist")


def test(target: Linux, arguments: list[str]) -> None:
    """The call routine is shared, which builds in a third of the time."""
    quick = f"-Cbuild-dir={target.folder('objects')}", "-Ccmake.define.CULEAN_INLINE_CALLS=OFF"
    target.test(target.build(ROOT, HOME / "wheels", *quick), arguments)


if __name__ == "__main__":
    versions = os.environ.get("PYTHONS", "").split() or ["3.13"]
    try:
        match sys.argv[1:]:
            case ["wheels"]:
                wheels(versions)
            case ["test", "aarch64" | "windows" as name, *rest]:
                for each in versions:
                    test(TARGETS[name](each), rest)
            case _:
                sys.exit(__doc__)
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)

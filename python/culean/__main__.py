"""`python -m culean`: what serves cuda.bindings, which libraries and GPUs it finds, and what to do about the rest."""

import importlib
import os
import signal
import sys
from collections.abc import Callable
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

from . import __version__, _switch

Version = tuple[int, int]


def _bindings(name: str) -> Any:
    return importlib.import_module(f"cuda.bindings.{name}")


def _outputs(result: tuple[Any, ...]) -> tuple[Any, ...]:
    if result[0] != 0:
        raise RuntimeError(getattr(result[0], "name", f"status {result[0]}"))
    return result[1:]


def _split(number: int) -> Version:
    return number // 1000, number % 1000 // 10


def _text(version: Version) -> str:
    return f"{version[0]}.{version[1]}"


def _nvml_version() -> Version:
    nvml = _bindings("nvml")
    nvml.init_v2()
    try:
        major, minor = nvml.system_get_driver_version().split(".")[:2]
    finally:
        nvml.shutdown()
    return int(major), int(minor)


# By cuda-pathfinder's names.
LIBRARIES: dict[str, Callable[[], Any]] = {
    "cuda": lambda: _split(*_outputs(_bindings("driver").cuDriverGetVersion())),
    "nvml": _nvml_version,
    "nvrtc": lambda: _outputs(_bindings("nvrtc").nvrtcVersion()),
    "nvJitLink": lambda: _bindings("nvjitlink").version(),
    "nvvm": lambda: _bindings("nvvm").version(),
    "nvfatbin": lambda: _bindings("nvfatbin").version(),
    "cufile": lambda: _split(_bindings("cufile").get_version()),
}
if sys.platform == "win32":
    del LIBRARIES["cufile"]


def report_package(advice: list[str]) -> None:
    folder = importlib.import_module("cuda.bindings").__path__[0]
    print(f"culean {__version__}, API level {_switch.release}, on Python {sys.version.split()[0]}")
    serves, reason, nvidia = _switch.choose()
    entry = Path(__file__).parent.parent / f"cuda/bindings/__init__{EXTENSION_SUFFIXES[0]}"
    if serves and folder != _switch.FOLDER and not entry.exists():
        reason = f"culean's {entry} is missing"
        advice.append(
            "pip's --target skips a folder that is there already: install cuda-bindings and culean in one command, "
            "into an empty folder."
        )
    elif serves and folder != _switch.FOLDER:
        reason = "it comes before culean on sys.path"
        advice.append("Install culean into the same folder as cuda-bindings, or into one that comes before it.")
    elif not serves and reason != "CULEAN=off":
        advice.append("Upgrade culean, install a cuda-bindings that it matches, or set CULEAN=on.")
    server = "culean" if folder == _switch.FOLDER else "NVIDIA's cuda-bindings"
    print(f"cuda.bindings is served by {server} ({reason}) from {folder}")
    print(f"NVIDIA's cuda-bindings: {f'{nvidia[1]} in {nvidia[0]}' if nvidia else 'not installed'}")
    if serves:
        chosen = os.environ.get("CULEAN_CUDA", "").strip()
        why = f"CULEAN_CUDA={chosen}" if chosen else "as cuda-bindings is" if nvidia else "CULEAN_CUDA=12 chooses 12"
        print(f"culean is CUDA {_switch.settle()} ({why}), with stubs and .pxd files in {_switch.get_include()}")


def report_libraries(advice: list[str]) -> dict[str, Version]:
    from cuda.pathfinder import load_nvidia_dynamic_lib

    print("\nLibraries")
    versions: dict[str, Version] = {}
    for name, ask in LIBRARIES.items():
        # The first call loads the library of the served version, and pathfinder then names that one.
        failure = None
        try:
            versions[name] = ask()
        except Exception as error:
            failure = error
        try:
            path = load_nvidia_dynamic_lib(name).abs_path
        except (RuntimeError, OSError):
            print(f"  {name:10} not found")
            if name not in ("cuda", "nvml"):
                advice.append(f"For {name}: pip install 'culean[{'cu12' if _switch.settle() == 12 else name.lower()}]'")
            elif name == "cuda" or "cuda" in versions:
                advice.append(f"{name} comes with NVIDIA's GPU driver: install that, or give the container the GPU.")
            continue
        if failure:
            remedy = "" if "stub" in str(failure) else ": reinstall it"
            advice.append(f"{name} is there but does not answer ({failure}){remedy}.")
        print(f"  {name:10} {_text(versions[name]) if name in versions else '?':8} {path}")
    return versions


def report_devices(advice: list[str]) -> None:
    driver = _bindings("driver")
    print("\nDevices")
    try:
        _outputs(driver.cuInit(0))
        for ordinal in range(*_outputs(driver.cuDeviceGetCount())):
            (device,) = _outputs(driver.cuDeviceGet(ordinal))
            name = _outputs(driver.cuDeviceGetName(256, device))[0].partition(b"\0")[0].decode(errors="replace")
            major, minor = _outputs(driver.cuDeviceComputeCapability(device))
            (memory,) = _outputs(driver.cuDeviceTotalMem(device))
            print(f"  {ordinal}: {name}, sm_{major}{minor}, {memory / 2**30:.1f} GiB")
    except RuntimeError as error:
        print(f"  none: {error}")
        advice.append("The driver finds no usable GPU: check nvidia-smi and CUDA_VISIBLE_DEVICES.")


def mismatches(versions: dict[str, Version]) -> list[str]:
    driver, nvrtc, linker = (versions.get(name) for name in ("cuda", "nvrtc", "nvJitLink"))
    major, minor = map(int, _switch.release.split(".")[:2])
    found = []
    if driver and driver[0] < major:
        older = "pip install 'cuda-bindings<13'" if _switch.release_folder else "set CULEAN_CUDA=12"
        other_way = f", or {older} and pip install 'culean[cu12]'" * (driver[0] == 12)
        found.append(
            f"The driver has CUDA {_text(driver)}, and `runtime` needs {major}.0: update the GPU driver{other_way}."
        )
    elif driver and driver < (major, minor):
        found.append(f"Functions newer than CUDA {_text(driver)} raise FunctionNotFoundError; a newer driver has them.")
    if driver and nvrtc and nvrtc > driver:
        fix = "load CUBIN" if nvrtc[0] == driver[0] else f"install NVRTC {driver[0]}.x"
        found.append(f"NVRTC {_text(nvrtc)} is newer than the driver, which rejects its PTX: {fix}.")
    if nvrtc and linker and nvrtc > linker:
        found.append(
            f"nvJitLink {_text(linker)} cannot link what NVRTC {_text(nvrtc)} makes: upgrade nvidia-nvjitlink."
        )
    return found


def main() -> None:
    advice: list[str] = []
    try:
        report_package(advice)
    except ImportError as error:
        sys.exit(f"cuda.bindings cannot be imported: {error}")
    versions = report_libraries(advice)
    if "cuda" in versions:
        report_devices(advice)
    advice += mismatches(versions)
    print("\nWhat to do" if advice else "\nNothing is missing.", *advice, sep="\n  - ")


if __name__ == "__main__":
    if sys.platform != "win32":
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # a reader that stops early, such as `head`, is no error
    main()

"""Each package survives the other's installation, upgrade and removal. The wheels are packed from installed files."""

import base64
import hashlib
import subprocess
import sys
import zipfile

import pytest
from environments import SITE, Environment, files_of

VERSIONS = {"culean": ("0.0.1", "0.0.2"), "cuda-bindings": ("13.4.0", "13.5.0"), "cuda-pathfinder": ("1.3",)}

# Loads a compiled module of whichever package serves.
SERVING = """
    from cuda.bindings import nvvm
    assert nvvm.Result(4).name == "ERROR_INVALID_INPUT"
    print("culean" if "/culean/site/" in nvvm.__file__ else "cuda-bindings")
"""


def pack(folder, name, version):
    stem = f"{name.replace('-', '_')}-{version}"
    files = {str(path): (SITE / path).read_bytes() for path in files_of(name) if ".dist-info" not in str(path)}
    files[f"{stem}.dist-info/METADATA"] = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n".encode()
    files[f"{stem}.dist-info/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-any\n"
    record, rows = f"{stem}.dist-info/RECORD", []
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        for path, data in files.items():
            wheel.writestr(path, data)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
            rows.append(f"{path},sha256={digest},{len(data)}\n")
        wheel.writestr(record, "".join(rows) + f"{record},,\n")
    return wheel.filename


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    return {name: [pack(folder, name, version) for version in versions] for name, versions in VERSIONS.items()}


def manage(installer, environment, verb, *arguments):
    offline = ["--no-index", "--no-deps"] if verb == "install" else []
    if installer == "pip":
        command = ["pip", "--python", environment.executable, verb, "--no-compile" if offline else "--yes"]
    else:
        command = ["uv", "pip", verb, "--python", environment.executable, "--no-cache"]
    done = subprocess.run([sys.executable, "-m", *command, *offline, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def serving(environment, **settings):
    return environment.python(SERVING, **settings).stdout.strip()


def test_the_two_packages_share_no_file():
    theirs = set(files_of("cuda-bindings"))
    assert "cuda/bindings/__init__.py" in map(str, theirs)
    assert not theirs & set(files_of("culean"))


@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize(("first", "second"), [("culean", "cuda-bindings"), ("cuda-bindings", "culean")])
def test_install_upgrade_and_uninstall_leave_the_other_working(tmp_path, wheels, installer, first, second):
    environment = Environment(tmp_path)
    manage(installer, environment, "install", wheels[first][0], *wheels["cuda-pathfinder"])
    assert serving(environment) == first
    for name, release in ((second, 0), (first, 1), (second, 1)):
        manage(installer, environment, "install", wheels[name][release])
        installed = [path.name for path in environment.site.glob(f"{name.replace('-', '_')}-*")]
        assert installed == [f"{name.replace('-', '_')}-{VERSIONS[name][release]}.dist-info"]
        assert (serving(environment), serving(environment, CULEAN="off")) == ("culean", "cuda-bindings")
    manage(installer, environment, "uninstall", first)
    assert serving(environment) == second
    assert not [
        path for path in files_of(first) if ".dist-info" not in str(path) and (environment.site / path).exists()
    ]

"""Drives every function, member and enum with good and bad values. Each scenario needs a process of its own, since
it puts a fake in the place of its library."""

import hashlib
import os
import subprocess
import sysconfig

from served import TOOLKIT

from generator.parse.toolkits import ROOT, compiler


def compiled(name, source, toolkit=TOOLKIT, write_headers=lambda folder: None):
    """The path of a shared library made of C source that may include the project's headers."""
    includes = [ROOT / "src", ROOT / "api", sysconfig.get_path("include"), *toolkit.include_folders]
    headers = b"".join(path.read_bytes() for path in sorted([*ROOT.glob("src/**/*.h"), *ROOT.glob("api/*/*.h")]))
    digest = hashlib.sha256(f"{source}{includes}".encode() + headers).hexdigest()[:12]
    path = ROOT / "build/fakes" / f"{name}-{digest}" / f"{name}.so"
    if not path.exists():
        folder = path.parent / str(os.getpid())
        folder.mkdir(parents=True, exist_ok=True)
        write_headers(folder)
        (folder / "source.c").write_text(source)
        flags = ["-shared", "-fPIC", "-w", *(f"-I{item}" for item in (folder, *includes))]
        subprocess.run([*compiler(), *flags, folder / "source.c", "-o", folder / path.name], check=True)
        (folder / path.name).replace(path)
    return path

"""Stands for the C compiler under Wine. It has the cross compiler of the machine outside, HOST_CC, do the work.

Wine starts such a program but cannot wait for it or give it pipes, so its streams and its status are files.
"""

import contextlib
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def outside(text: object) -> str:
    """Drive Z is the root there, and drive C a folder of Wine's."""
    roots = {"Z": "", "C": f"{os.environ['HOST_DRIVE_C']}"}
    return re.sub(r"([CZ]):([\\/].*)", lambda found: roots[found[1]] + found[2].replace("\\", "/"), str(text))


sys.unraisablehook = lambda _: None  # the process has no handle that Python could close
with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
    folder = Path(name)
    (folder / "in").write_bytes(sys.stdin.buffer.read() if "-" in sys.argv else b"")
    command = shlex.join([os.environ["HOST_CC"], *map(outside, sys.argv[1:])])
    streams = "<{0}/in >{0}/out 2>{0}/errors; echo $? >{0}/draft; mv {0}/draft {0}/status".format(
        shlex.quote(outside(folder))
    )
    script = f"export PATH=/usr/bin:/bin TMPDIR=/tmp; cd {shlex.quote(outside(Path.cwd()))}; {command} {streams}"
    (folder / "script").write_bytes(script.encode())
    with contextlib.suppress(OSError):
        subprocess.Popen(["Z:/bin/sh", outside(folder / "script")])
    deadline = time.monotonic() + 600
    while not (folder / "status").exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    sys.stdout.buffer.write((folder / "out").read_bytes())
    sys.stderr.buffer.write((folder / "errors").read_bytes())
    sys.exit(int((folder / "status").read_text()))

"""The generator refuses an api/ file that disagrees with the headers."""

import shutil

import pytest

from generator import build, rules
from generator.ctype import GeneratorError


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[parameters]", '[parameters]\n"nvrtcAbsent.x" = { optional = true }', "nothing in the headers matches"),
        ("[parameters]", '[parameters]\n"nvrtcVersion.major" = { lenght = "1" }', r"unknown keys \['lenght'\]"),
        ("[library]", '[library]\nheader = "x"', r"unknown keys \['header'\]"),
        ("nvrtcGetPTX.ptx", "nvrtcGetPTX.prog", "nvrtcGetPTX.ptx is a pointer of unknown extent"),
    ],
)
def test_a_wrong_entry_stops_the_build(tmp_path, monkeypatch, old, new, message):
    shutil.copytree(rules.ROOT / "api", tmp_path / "api")
    path = tmp_path / "api/nvrtc/table.toml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    monkeypatch.setattr(rules, "ROOT", tmp_path)
    with pytest.raises(GeneratorError, match=message):
        build.build_library("nvrtc")

"""The generator refuses an api/ file that disagrees with the headers."""

import os
import shutil

import pytest

from generator import __main__ as command
from generator import audit, build, headers, rules
from generator.ctype import GeneratorError


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[parameters]", '[parameters]\n"nvrtcAbsent.x" = { optional = true }', "nothing in the headers matches"),
        ("[parameters]", '[parameters]\n"nvrtcVersion.major" = { lenght = "1" }', r"unknown keys \['lenght'\]"),
        ("[library]", '[library]\nheader = "x"', r"unknown keys \['header'\]"),
        ("nvrtcGetPTX.ptx", "nvrtcGetPTX.prog", "nvrtcGetPTX.ptx is a pointer of unknown extent"),
        ("[parameters]", '[parameters]\n"nvrtcCreateProgram.{src,nmae}" = {}', "nvrtcCreateProgram.nmae"),
        ("[parameters]", '[parameters]\n"nvrtcVersion.major nvrtcVerison.minor" = {}', "nvrtcVerison.minor"),
        ("[parameters]", '[parameters]\n"nvrtcVersion.major" = { default = 1000 }', "`default` must be an int from"),
        ("[parameters]", '[parameters]\n"nvrtcVersion.major" = { optional = "no" }', "must be true or false"),
        ("[parameters]", '[parameters]\n"nvrtcVersion.major" = { status.direction = "ot" }', "must be in, out,"),
        ("[functions]", '[functions]\nnvrtcVersion = { run = "cl_run_counted" }', "cl_run_counted needs a `subject`"),
        ("[functions]", '[functions]\nnvrtcVersion = { subject = "mayor" }', "mayor is no parameter"),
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


def test_a_pointer_that_is_classified_otherwise_stops_the_build(tmp_path, monkeypatch):
    shutil.copytree(rules.ROOT / "api", tmp_path / "api")
    monkeypatch.setattr(audit, "ROOT", tmp_path)
    path, library = tmp_path / "api/nvrtc/resolved.txt", build.build_library("nvrtc")
    committed = path.read_text()
    path.write_text(committed.replace("nvrtcVersion.major: out value\n", ""))
    with pytest.raises(GeneratorError, match="is out of date"):
        command.generate("nvrtc")
    audit.write_resolved(library)
    assert path.read_text() == committed


def test_explain_shows_the_merged_entries_of_both_dialects():
    lines = list(audit.explain(build.build_library("nvrtc"), "nvrtcGetPTX"))
    assert lines[0] == "cuda.bindings.nvrtc.nvrtcGetPTX, from api/nvrtc/table.toml"
    assert [line.split()[1] for line in lines if 'ask = "nvrtcGetPTXSize"' in line] == ["in", "out"]


def test_a_header_with_other_content_and_the_same_date_changes_what_the_tables_depend_on(tmp_path, monkeypatch):
    monkeypatch.setattr(headers, "cuda_root", lambda: tmp_path)
    (header := tmp_path / "include/cuda.h").parent.mkdir()
    digests = []
    for text in ("#define CUDA_VERSION 13050", "#define CUDA_VERSION 13060", "#define CUDA_VERSION 13050"):
        header.write_text(text)
        os.utime(header, (0, 0))
        digests.append(command.plan()["headers.txt"])
    assert digests[0] == digests[2] != digests[1]

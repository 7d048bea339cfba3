"""The generator refuses an api/ file that disagrees with the headers."""

import contextlib
import os
import shutil
import sysconfig

import pytest

from generator import __main__ as command
from generator.emit import audit, c
from generator.model.library import build_library
from generator.parse import rules, toolkits
from generator.parse.ctype import GeneratorError


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[parameters]", '[parameters]\n"nvrtcAbsent.x" = { optional = true }', "nothing in the headers matches"),
        ("[parameters]", '[parameters]\n"nvrtcVersion.major" = { lenght = "1" }', r"unknown keys \['lenght'\]"),
        ("[library]", '[library]\nheader = "x"', r"unknown keys \['header'\]"),
        ('{ ask = "nvrtcGetPTXSize" }', "{}", "nvrtcGetPTX.ptx: it is a pointer of unknown extent"),
        ("[parameters]", '[parameters]\n"nvrtcCreateProgram.{src,nmae}" = {}', "nvrtcCreateProgram.nmae"),
        ("[parameters]", '[parameters]\n"nvrtcVersion.major nvrtcVerison.minor" = {}', "nvrtcVerison.minor"),
        ("[parameters]", '[parameters]\n"nvrtcVersion.major" = { default = 1000 }', "`default` must be an int from"),
        ("[parameters]", '[parameters]\n"nvrtcVersion.major" = { optional = "no" }', "must be true or false"),
        ("[parameters]", '[parameters]\n"nvrtcVersion.major" = { status.direction = "ot" }', "must be in or out or"),
        ("[parameters]", '[parameters]\n"nvrtcCreateProgram.src" = { filled = "1" }', r"text takes no \['filled'\]"),
        ("[parameters]", '[parameters]\n"nvrtcGetPTX.pt?" = { on_failure = "1" }', "buffer takes no"),
        ("[parameters]", '[parameters]\n"nvrtcCreateProgram.src" = { direction = "inout" }', "must be in, not inout"),
        ("[parameters]", '[parameters]\n"nvrtcCreateProgram.src" = { kind = "txet" }', "has no txet"),
        ("[parameters]", '[parameters]\n"nvrtcVersion.major" = { since = 13 }', "`since` must be a CUDA version"),
        ("[parameters]", '[parameters]\n"nvrtcVersion.major" = { raising = "out" }', "must be a table"),
        ('"nvrtcGetPTXSize"', '"nvrtcGetPTXSiez"', "nvrtcGetPTXSiez is no function"),
        ('dialect = "status"', "", "missing 1 required .* 'dialect'"),
        ("[functions]", '[functions]\nnvrtcVersion = { run = "cl_run_counted" }', "names the parameters it uses"),
        ("[functions]", '[functions]\nnvrtcVersion = { run = "cl_run_counted(@mayor)" }', "mayor is no parameter"),
    ],
)
def test_a_wrong_entry_stops_the_build(edit, old, new, message):
    edit(old, new)
    with pytest.raises(GeneratorError, match=message):
        build_library("nvrtc")


@pytest.fixture
def edit(tmp_path, monkeypatch):
    def replace(old, new):
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    shutil.copytree(rules.ROOT / "api", tmp_path / "api")
    path = tmp_path / "api/nvrtc/table.toml"
    monkeypatch.setattr(rules, "ROOT", tmp_path)
    return replace


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        ("cl_run_counted(@major)", None),
        ("cl_run_counted()", "too few arguments"),
        ("cl_run_counted(major)", "incompatible type"),
        ("cl_run_counted(mayor)", "mayor"),
    ],
)
def test_the_compiler_checks_what_a_hook_is_given(edit, tmp_path, hook, message):
    edit("[functions]", f'[functions]\nnvrtcVersion = {{ run = "{hook}" }}')
    library = build_library("nvrtc")
    (tmp_path / "nvrtc_symbols.h").write_text(c.symbols_header(library))
    folders = [
        f"-I{folder}" for folder in (tmp_path, tmp_path / "api", toolkits.ROOT / "src", sysconfig.get_path("include"))
    ]
    with pytest.raises(GeneratorError, match=message) if message else contextlib.nullcontext():
        library.toolkit.compile(c.module_source(library, library.modules[0]), "-fsyntax-only", *folders)


def test_an_entry_applies_from_its_since_to_its_until(edit):
    names = '[{ until = "12.9", name = "old" }, { since = "13.0", name = "new" }, { since = "13.10", name = "later" }]'
    edit("[parameters]", f'[parameters]\n"nvrtcVersion.major" = {names}')
    functions = [item for major in (12, 13) for item in build_library("nvrtc", major).modules[0].functions]
    assert [item.results[0].name for item in functions if item.name == "nvrtcVersion"] == ["old", "new"]


def test_an_entry_for_earlier_headers_is_held_to_those(edit):
    edit("[functions]", '[functions]\nnvrtcGetTileIR = { until = "12.9", name = "other" }')
    build_library("nvrtc", 13)
    with pytest.raises(GeneratorError, match="nothing in the headers matches"):
        build_library("nvrtc", 12)


def test_a_pointer_that_is_classified_otherwise_stops_the_build(tmp_path, monkeypatch):
    shutil.copytree(rules.ROOT / "api", tmp_path / "api")
    monkeypatch.setattr(audit, "ROOT", tmp_path)
    path, versions = tmp_path / "api/nvrtc/resolved.txt", [build_library("nvrtc", major) for major in (12, 13)]
    committed = path.read_text()
    path.write_text(committed.replace("nvrtcVersion.major: out value\n", ""))
    with pytest.raises(GeneratorError, match="is out of date"):
        command.generate("nvrtc")
    audit.write_resolved(versions)
    assert path.read_text() == committed


def test_explain_shows_the_merged_entries_of_both_dialects():
    lines = list(audit.explain(build_library("nvrtc"), "nvrtcGetPTX"))
    assert lines[0] == "cuda.bindings.nvrtc.nvrtcGetPTX, from api/nvrtc/table.toml for CUDA 13"
    assert [line.split()[1] for line in lines if 'ask = "nvrtcGetPTXSize"' in line] == ["in", "out"]


def test_a_header_with_other_content_and_the_same_date_changes_what_the_tables_depend_on(tmp_path, monkeypatch):
    monkeypatch.setattr(toolkits, "_wheel", lambda name: tmp_path)
    (header := tmp_path / "include/cuda.h").parent.mkdir()
    digests = []
    for text in ("#define CUDA_VERSION 13050", "#define CUDA_VERSION 13060", "#define CUDA_VERSION 13050"):
        header.write_text(text)
        os.utime(header, (0, 0))
        digests.append(command.plan()["headers.txt"])
    assert digests[0] == digests[2] != digests[1]

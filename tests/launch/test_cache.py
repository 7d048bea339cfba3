"""The disk cache is never stale, and nothing that happens to it costs more than time."""

import os
import subprocess
import sys
import time
from pathlib import Path

import culean
import pytest
from compare import environment
from culean._compiler import cache, units
from served import MAJOR, only_13, only_linux
from support import python

KERNEL = 'extern "C" __global__ void f(T) {}'
PLAIN = f"typedef int T; {KERNEL}"


class Project:
    """A working folder with a cache. Calling it compiles, and gives the kernel's type and whether NVRTC ran."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.runs, run = folder, 0, units.Compiler._run
        monkeypatch.chdir(folder)
        self.root = Path(cache.root(), "programs")
        monkeypatch.setattr(cache, "_path_of", self.keeping_apart(cache._path_of))

        def counted(*arguments):
            self.runs += 1
            result = run(*arguments)
            self.meanwhile()
            return result

        monkeypatch.setattr(units.Compiler, "_run", counted)

    def keeping_apart(self, path_of):
        """From other tests' entries, while NVRTC's unpacked headers stay shared."""
        return lambda key: (path := path_of(key)) and path.replace(str(self.root), str(self.folder / "entries"))

    def meanwhile(self):
        pass

    def write(self, name, text):
        """Keeps the date of a file that is there, as some tools do."""
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        before = path.stat() if path.exists() else None
        path.write_text(text)
        if before:
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def entries(self):
        return [path for path in (self.folder / "entries").rglob("*") if path.is_file()]

    def __call__(self, source, **keywords):
        before = self.runs
        return culean.compile(source, **{"arch": "sm_90", **keywords}).signature("f"), self.runs > before


@pytest.fixture
def project(tmp_path, monkeypatch):
    return Project(tmp_path, monkeypatch)


def test_a_program_comes_back_whole(project):
    source = "template <class T> __global__ void g(T) { int unused; } __device__ int n;" + PLAIN
    first, second = (culean.compile(source, arch="sm_90", names=["g<short>"]) for _ in range(2))
    assert (project.runs, vars(first), second.signature("g<short>")) == (1, vars(second), "i16")
    assert "unused" in second.log


@pytest.mark.parametrize(
    "change",
    [{"arch": "sm_80"}, {"options": ["-DX"]}, {"names": ["f"]}, {"headers": {"a.h": ""}}, {"file": "other.cu"}],
    ids=str,
)
def test_each_argument_counts(project, change):
    assert [project(PLAIN, **keywords)[1] for keywords in ({}, change, {}, change)] == [True, True, False, False]


@pytest.mark.parametrize(
    ("source", "before", "after"),
    [
        ('#include "a.h"', {"a.h": "float"}, {"a.h": "short"}),
        ("#include <a.h>", {"two/a.h": "float"}, {"two/a.h": "short"}),
        ("#define NAME <sub/a.h>\n#include NAME", {"two/sub/a.h": "float"}, {"two/sub/a.h": "short"}),
        ("#inc\\\nlude <a.h>", {"two/a.h": "float"}, {"two/a.h": "short"}),
        ("#include <b.h>", {"two/b.h": '#include "../a.h"', "a.h": "float"}, {"a.h": "short"}),
        # A new file hides the one that was read.
        ("#include <a.h>", {"two/a.h": "float"}, {"one/a.h": "short"}),
        ("#include <sub/a.h>", {"two/sub/a.h": "float", "one/sub/other.h": ""}, {"one/sub/a.h": "short"}),
        ('#include "a.h"', {"two/a.h": "float"}, {"a.h": "short"}),
        ("#include <x/b.h>", {"two/x/b.h": '#include "a.h"', "two/a.h": "float"}, {"two/x/a.h": "short"}),
        ("#include <nv/target>\n#ifndef T\n#define T float\n#endif", {}, {"one/nv/target": "#define T short"}),
        ("#if __has_include(<a.h>)\n#define T short\n#else\n#define T float\n#endif", {}, {"two/a.h": ""}),
        (
            "#if __has_include(<a.h>)\n#define T float\n#else\n#define T short\n#endif",
            {"two/a.h": ""},
            {"two/a.h": None},
        ),
    ],
)
def test_a_change_among_the_headers_is_seen(project, source, before, after):
    def compile_with(files):
        for name, text in files.items():
            if text is None:
                os.unlink(name)
            else:
                project.write(name, f"typedef {text} T;" if text in ("float", "short") else text)
        return [project(f"{source}\n{KERNEL}", options=["-Ione", "--include-path=two"]) for _ in range(2)]

    lists_headers = units.nvrtc.nvrtcVersion()[1] >= 13
    assert compile_with(before) == [("f32", True), ("f32", not lists_headers)]
    assert compile_with(after) == [("i16", True), ("i16", not lists_headers)]


@only_13
def test_a_header_that_is_saved_again_unchanged_costs_nothing(project):
    project.write("a.h", "typedef int T;")
    project(f'#include "a.h"\n{KERNEL}')
    os.utime("a.h", (5, 5))
    assert project(f'#include "a.h"\n{KERNEL}') == ("i32", False)


def test_a_header_that_changes_during_the_compilation_leaves_no_entry(project):
    project.write("a.h", "typedef float T;")
    project.meanwhile = lambda: project.write("a.h", "typedef short T;")
    assert [project(f'#include "a.h"\n{KERNEL}')[0] for _ in range(2)] == ["f32", "i16"]


def test_nor_does_one_that_appears_meanwhile(project):
    project.write("two/a.h", "typedef float T;")
    project.meanwhile = lambda: project.write("one/a.h", "typedef short T;")
    assert [project(f"#include <a.h>\n{KERNEL}", options=["-Ione", "-Itwo"])[0] for _ in range(2)] == ["f32", "i16"]


@only_13
def test_a_folder_of_any_script_is_watched_too(project):
    project.write("核 é/two/a.h", "typedef int T;")
    source, options = f"#include <a.h>\n{KERNEL}", [f"-I{project.folder}/核 é/{name}" for name in ("one", "two")]
    assert [project(source, options=options) for _ in range(2)] == [("i32", True), ("i32", False)]
    project.write("核 é/one/a.h", "typedef short T;")
    assert project(source, options=options) == ("i16", True)


@only_13
def test_a_file_elsewhere_with_given_headers_is_kept(project):
    project.write("src/a.cu", f'#include "b.h"\n#include <cuda_fp16.h>\n{KERNEL}')
    project.write("src/b.h", '#include "given.h"')
    path = project.folder / "src/a.cu"
    assert [project(path, headers={"given.h": "typedef int T;"}) for _ in range(2)] == [("i32", True), ("i32", False)]


def test_the_same_text_in_another_folder_has_that_folders_headers(project, monkeypatch):
    for name, signature in ("float", "f32"), ("short", "i16"):
        project.write(f"{name}/a.h", f"typedef {name} T;")
        monkeypatch.chdir(project.folder / name)
        assert project(f'#include "a.h"\n{KERNEL}')[0] == signature


@pytest.mark.parametrize("text", ["// __TIME__", "#define H <a.h>\n#if __has_include(H)\n#endif"])
def test_what_depends_on_more_than_can_be_known_is_not_kept(project, text):
    assert (project(f"{text}\n{PLAIN}"), project.entries()) == (("i32", True), [])


def test_a_damaged_entry_is_compiled_again(project):
    project(PLAIN + " ")
    (other,) = project.entries()
    project(PLAIN)
    (path,) = set(project.entries()) - {other}
    whole = path.read_bytes()
    for damaged in b"", whole[:40], whole[:-1], whole[:-9] + b"?" + whole[-8:], other.read_bytes():
        path.write_bytes(damaged)
        assert [project(PLAIN), project(PLAIN)] == [("i32", True), ("i32", False)]


def test_what_was_used_longest_ago_makes_room(project, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 16 * 3500)
    for key in "a1", "a2", "a3", "a1", "a4":
        cache.fetch(key) or cache.store(key, bytes(1000))
        time.sleep(0.02)
    cache.store("a5", bytes(3000))
    assert sorted(path.name for path in project.entries()) == ["a1", "a3", "a4"]


def run(setting, code="", **settings):
    """In a new process. Gives whether it has loaded NVRTC."""
    code = f"""
        import culean
        {code}
        assert culean.compile({PLAIN!r}, arch="sm_90").signature("f") == "i32"
        from culean._system import library_name, loaded_file
        print(bool(loaded_file(library_name("nvrtc", {MAJOR}), "nvrtcVersion")))
    """
    return python(code, CULEAN_CACHE=str(setting), **settings).stdout == "True\n"


def test_a_later_process_needs_no_compiler(tmp_path):
    assert [run(tmp_path / "é shared") for _ in range(2)] == [True, False]


@only_linux
def test_only_its_user_can_read_the_folder(tmp_path):
    run(tmp_path / "é shared")
    (folder,) = (tmp_path / "é shared").iterdir()
    assert (folder.name, folder.stat().st_mode & 0o777) == (f"culean-{os.geteuid()}", 0o700)


@only_linux
def test_another_nvrtc_gets_no_old_entry(tmp_path):
    libraries = {"LD_LIBRARY_PATH": f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', '')}"}
    assert [run(tmp_path, **libraries), run(tmp_path, **libraries), run(tmp_path)] == [True, False, True]
    (tmp_path / f"libnvrtc.so.{units.nvrtc.nvrtcVersion()[1]}").touch()
    assert run(tmp_path, **libraries)


def test_it_can_be_turned_off(tmp_path):
    assert [run("off", XDG_CACHE_HOME=str(tmp_path)) for _ in range(2)] == [True, True]
    assert list(tmp_path.iterdir()) == []


@only_linux
def test_another_users_folder_is_not_read(tmp_path):
    run(tmp_path)
    (tmp_path / f"culean-{os.geteuid()}").rename(tmp_path / "culean-54321")
    assert run(tmp_path, "import os; os.geteuid = lambda: 54321")


@only_linux
def test_a_disk_that_is_full_or_cannot_be_written_costs_only_time(tmp_path):
    (tmp_path / "file").touch()
    assert run(tmp_path / "file/cache")
    assert run(tmp_path, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))")
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["file"]


@pytest.mark.parametrize("obstacle", ["resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))", "os.symlink = full"])
@only_linux
def test_nor_does_it_crash_nvrtc_as_it_lists_the_headers(tmp_path, obstacle):
    code = f"""if True:
        import os, resource, culean
        def full(*_):
            raise OSError(28, "No space left on device")
        culean.compile("#include <cuda_fp16.h>", arch="sm_90")
        {obstacle}
        program = culean.compile('#include "a.h"\\n{KERNEL}', arch="sm_90", headers={{"a.h": "typedef int T;"}})
        print(program.signature("f"))
    """
    assert python(code, CULEAN_CACHE=str(tmp_path)).stdout == "i32\n"


def test_a_failure_leaves_nothing_for_the_next_compilation_to_write(project):
    with pytest.raises(culean.CompileError, match="missing"):
        project('#include "missing.h"')
    assert project(PLAIN) == ("i32", True)
    assert os.listdir() == ["entries"]


@only_linux
def test_a_writer_that_is_killed_leaves_nothing_that_is_read(tmp_path):
    with pytest.raises(AssertionError, match="exit -9"):
        run(tmp_path, "import os; os.replace = lambda *_: os.kill(os.getpid(), 9)")
    assert [run(tmp_path), run(tmp_path)] == [True, False]


def test_many_processes_read_only_whole_entries(tmp_path):
    code = """if True:
        import sys
        from culean._compiler import cache
        cache.MOST_ENTRIES, hits = 16 * 3, 0
        for turn in range(1500):
            key = f"a{turn // 2 % 5}"
            cache.store(key, (key, sys.argv[1] * 20_000)) if turn % 2 == 0 else None
            found = cache.fetch(key)
            assert not found or (found[0], len(found[1]), len(set(found[1]))) == (key, 20_000, 1)
            hits += bool(found)
        assert hits > 100
    """
    settings = environment(CULEAN_CACHE=str(tmp_path))
    workers = [subprocess.Popen([sys.executable, "-c", code, letter], env=settings) for letter in "wxyz"]
    assert [worker.wait() for worker in workers] == [0] * 4


def test_a_user_whom_the_system_cannot_name_has_no_cache(tmp_path):
    assert run(tmp_path, "import culean._system as system; system.user = lambda: open('')")
    assert list(tmp_path.iterdir()) == []

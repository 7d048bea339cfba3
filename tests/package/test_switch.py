"""Which package serves cuda.bindings. A two-file stand-in for NVIDIA's lets each test choose its version."""

import pytest
from environments import BOOTSTRAP, SITE, only_culean

REPORT = """
    import importlib.metadata
    import cuda.bindings
    from cuda.bindings import driver
    side = "culean" if hasattr(driver, "CUresult") else driver.SIDE
    print(side, cuda.bindings.__version__, importlib.metadata.version("cuda-bindings"))
"""


@pytest.fixture
def alone(tmp_path):
    return only_culean(tmp_path)


@pytest.fixture
def beside(alone):
    def install(version, template="__version__ = version = '{}'\n"):
        package, metadata = alone.site / "cuda/bindings", alone.site / f"cuda_bindings-{version}.dist-info"
        (package / "__init__.py").write_text(f"__version__ = '{version}'\n")
        (package / "_version.py").write_text(template.format(version))
        (package / "driver.py").write_text("SIDE = 'nvidia'\n")
        metadata.mkdir()
        (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: cuda-bindings\nVersion: {version}\n")
        return alone

    return install


def report(environment, **settings):
    done = environment.python(REPORT, "-W", "always", **settings)
    return done.stdout.strip(), done.stderr


def test_culean_alone_gives_its_api_level_as_the_version(alone):
    assert report(alone) == ("culean 13.5.1 13.5.1", "")


@pytest.mark.parametrize(
    "version", ["12.9.4", "12.9.11", "13.0.2", "13.2.0", "13.4.0rc1", "13.5.0", "13.5.7", "13.5.1.dev3+gabc"]
)
def test_culean_is_the_release_that_it_is_beside(beside, version):
    assert report(beside(version)) == (f"culean {version} {version}", "")


@pytest.mark.parametrize("version", ["13.6.0", "13.10.0", "13.1.1", "13.0.1", "12.9.3", "14.0.0"])
def test_a_release_that_culean_cannot_stand_in_for_runs_with_one_warning(beside, version):
    output, errors = report(beside(version))
    assert output == f"nvidia {version} {version}"
    (line,) = [line for line in errors.splitlines() if "Warning" in line]
    assert line.startswith("<string>:3: RuntimeWarning")
    assert version in line
    assert "CULEAN=on" in line


def test_the_version_file_of_older_releases_is_understood(beside):
    environment = beside("12.8.0", "# by versioneer (0.29)\nversion_json = '''\n{{\n \"version\": \"{}\"\n}}\n'''\n")
    assert report(environment)[0] == "nvidia 12.8.0 12.8.0"


@pytest.mark.parametrize(("version", "setting"), [("13.6.0", "on"), ("14.0.0", "1"), ("13.1.1", " True ")])
def test_on_overrides_the_fallback(beside, version, setting):
    assert report(beside(version), CULEAN=setting) == ("culean 13.5.1 13.5.1", "")


@pytest.mark.parametrize(
    ("version", "setting"), [("13.2.0", "off"), ("13.6.0", "OFF"), ("13.5.1", "0"), ("13.5.1", "no")]
)
def test_off_runs_nvidias_package_without_a_warning(beside, version, setting):
    assert report(beside(version), CULEAN=setting) == (f"nvidia {version} {version}", "")


@pytest.mark.parametrize(("setting", "words"), [("off", "pip install cuda-bindings"), ("maybe", "'on' or 'off'")])
def test_a_setting_that_cannot_be_followed_is_an_import_error(alone, setting, words):
    last_line = alone.python("import cuda.bindings", check=False, CULEAN=setting).stderr.splitlines()[-1]
    assert last_line.startswith("ImportError")
    assert words in last_line


def test_metadata_answers_for_no_other_name_and_no_other_path(beside):
    code = """
        import cuda.bindings, sysconfig
        from importlib.metadata import distributions, version
        print(version("CUDA_Bindings"), list(distributions(name="cuda-bindings-extra")))
        print([item.version for item in distributions(name="cuda-bindings", path=[sysconfig.get_path("platlib")])])
    """
    assert beside("13.6.0").python(code, CULEAN="on").stdout.splitlines() == ["13.5.1 []", "['13.6.0']"]


@pytest.mark.parametrize(
    ("installed", "settings", "release", "parameters"),
    [
        (None, {"CULEAN_CUDA": "12"}, "12.9.11", 2),
        (None, {"CULEAN_CUDA": " "}, "13.5.1", 3),
        ("12.9.6", {}, "12.9.6", 2),
        ("12.9.6", {"CULEAN_CUDA": "13"}, "13.5.1", 3),
        ("13.2.0", {"CULEAN_CUDA": "12"}, "12.9.11", 2),
        ("12.8.0", {"CULEAN": "on"}, "12.9.11", 2),
    ],
)
def test_one_major_version_is_chosen_and_loaded(alone, beside, installed, settings, release, parameters):
    code = """
        import importlib.metadata, inspect, os, culean, cuda.bindings
        from cuda.bindings import driver
        print(cuda.bindings.__version__, importlib.metadata.version("cuda-bindings"), driver.CUDA_VERSION // 1000)
        print(len(inspect.signature(driver.cuCtxCreate).parameters))
        print(*(major for major in (12, 13) if f"/_cuda{major}." in open("/proc/self/maps").read()))
        stub = open(f"{culean.get_include()}/cuda/bindings/driver.pyi").read()
        print(stub.partition("def cuCtxCreate(")[2].partition(")")[0].count(":"))
    """
    printed = (beside(installed) if installed else alone).python(code, **settings).stdout.split()
    assert printed == [release, release, release[:2], str(parameters), release[:2], str(parameters)]


def test_an_unknown_major_version_is_an_import_error(alone):
    errors = alone.python("import cuda.bindings", check=False, CULEAN_CUDA="11").stderr
    assert errors.splitlines()[-1] == "ImportError: CULEAN_CUDA must be 12 or 13, not '11'"


def test_a_module_can_be_run_outside_sys_modules_and_reloaded(alone):
    code = """
        import importlib, importlib.util, sys
        spec = importlib.util.find_spec("cuda.bindings.nvvm")
        spec.loader.exec_module(apart := importlib.util.module_from_spec(spec))
        assert spec.name not in sys.modules
        from cuda.bindings import nvvm
        print(apart.Result is importlib.reload(nvvm).Result, apart.version.__module__, nvvm.version.__self__ is nvvm)
    """
    assert alone.python(code).stdout == "True cuda.bindings.nvvm True\n"


def test_a_reload_keeps_culean(beside):
    code = "\n    import importlib, cuda.bindings\n    importlib.reload(cuda.bindings)" + REPORT
    assert beside("13.2.0").python(code).stdout == "culean 13.2.0 13.2.0\n"


def test_utils_needs_no_import_of_its_own(alone):
    code = """
        import cuda.bindings
        print(hasattr(cuda.bindings, "driver"), cuda.bindings.utils.get_cuda_native_handle.__name__)
    """
    assert alone.python(code).stdout == "False get_cuda_native_handle\n"


def test_the_version_module_gives_the_release(beside):
    code = "from cuda.bindings import _version; print(_version.__version__, _version.__version_tuple__)"
    assert beside("13.2.0").python(code).stdout == "13.2.0 (13, 2, 0)\n"


def test_the_package_and_its_distribution_name_real_files_when_it_is_alone(alone):
    code = """
        import importlib.metadata, os, cuda.bindings
        found = importlib.metadata.distribution("cuda-bindings")
        names = {item.name for item in found.files if found.locate_file(item).is_file()}
        print(os.path.isfile(cuda.bindings.__file__), {"METADATA", "driver.pyi"} <= names)
    """
    alone.link(*(path.name for path in SITE.glob("culean-*.dist-info")))
    assert alone.python(code).stdout == "True True\n"


def test_the_doctor_says_that_a_second_install_into_one_target_has_skipped_its_file(beside):
    environment = beside("13.5.1").link("cuda/pathfinder")
    (environment.site / BOOTSTRAP).unlink()
    report = environment.python("from culean.__main__ import report_package as say; say(a := []); print(a)").stdout
    assert f"{BOOTSTRAP} is missing" in report
    assert "in one command" in report
    assert "sys.path" not in report

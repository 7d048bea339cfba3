"""cuda.bindings.utils."""

import compare
import pytest
from compare import libraries
from cuda.bindings import driver, utils
from support import python

QUIET = "CUDA_PYTHON_DISABLE_MAJOR_VERSION_WARNING"


def test_answers_agree_with_nvidias_package():
    ours, theirs = (compare.run(side, libraries.utils_answers) for side in ("culean", "reference"))
    assert (ours["8.8"], ours["-arch=compute_90"], ours["-no-such-option"], ours["CUstream"]) == (12090, True, False, 5)
    assert compare.differences(ours, theirs) == {}


def test_the_import_loads_no_other_module_of_the_api():
    code = "import sys; from cuda.bindings import utils; print(*[m for m in sys.modules if m.startswith('cuda.b')])"
    assert sorted(python(code).stdout.split()) == ["cuda.bindings", "cuda.bindings.utils"]


def test_a_handle_of_a_subclass_or_a_view_is_read():
    class Stream(driver.CUstream):
        pass

    assert utils.get_cuda_native_handle(obj=Stream(2**64 - 1)) == 2**64 - 1
    assert utils.get_cuda_native_handle(driver.CUlaunchConfig(hStream=7).hStream) == 7


@pytest.mark.parametrize("value", [5, None, driver.CUdeviceptr(5), driver.CUlaunchConfig()])
def test_what_is_no_handle_is_refused(value):
    with pytest.raises(TypeError, match=f"Unknown type: .*{type(value).__name__}"):
        utils.get_cuda_native_handle(value)


def test_another_class_can_be_given_a_getter():
    class Queue:
        address = 0x5000

    utils._add_cuda_native_handle_getter(Queue, lambda queue: queue.address)
    assert utils.get_cuda_native_handle(Queue()) == 0x5000


@pytest.mark.parametrize(
    "ptx",
    [
        "//\n// Generated\n//\n\n.version 8.8\n.target sm_90\n",
        "\ufeff// a\r\n.version\t8.8\r\n",
        "// was .version 7.0\n.version 8.8",
        "/* was\n.version 7.0 */ .version 8.8 /* .version 9.0 */",
        b"\xef\xbb\xbf// caf\xe9\n.version 8.8\n\0",
        bytearray(b".version 8.8"),
    ],
)
def test_the_ptx_version_is_the_directive_outside_comments(ptx):
    assert utils.get_ptx_ver(ptx) == "8.8"


@pytest.mark.parametrize(
    "ptx", ["", ".version 8", "// .version 8.8", "/* .version 8.8", ".version 8.8".encode("utf-16")]
)
def test_ptx_without_a_version_is_refused(ptx):
    with pytest.raises(ValueError, match=r"No \.version directive"):
        utils.get_ptx_ver(ptx)


@pytest.mark.parametrize("options", ["-g", [3], [None]])
def test_options_that_are_not_text_are_refused(options):
    with pytest.raises(TypeError, match="sequence of str"):
        utils.check_nvvm_compiler_options(options)


@pytest.mark.parametrize(
    ("version", "quiet", "count"), [(12080, "", 1), (12080, "0", 1), (12080, "1", 0), (13000, "", 0), (14000, "", 0)]
)
def test_an_older_major_version_warns_once(version, quiet, count):
    code = f"""
        import fake, warnings
        from cuda.bindings import utils
        with warnings.catch_warnings(record=True) as caught:
            with fake.load("driver").answering(lambda call: call.write(0, {version})):
                warnings.simplefilter("always")
                utils.warn_if_cuda_major_version_mismatch()
                utils.warn_if_cuda_major_version_mismatch()
        print(sum("only supports up to CUDA 12" in str(item.message) for item in caught), len(caught))
    """
    assert python(code, **{QUIET: quiet}).stdout.split() == [str(count)] * 2


def test_a_driver_that_does_not_tell_its_version_raises():
    code = """
        import fake
        from cuda.bindings import utils
        with fake.load("driver").answering(lambda call: 3):
            utils.warn_if_cuda_major_version_mismatch()
    """
    assert "RuntimeError: Failed to query CUDA driver version" in python(code, check=False, **{QUIET: ""}).stderr

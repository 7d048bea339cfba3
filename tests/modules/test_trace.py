import re

import pytest
from support import python

SETUP = "import fake, numpy, pickle; fake.load('driver'); from cuda.bindings import driver\n"


def traced(code, setting="1"):
    lines = python(SETUP + code, CULEAN_TRACE=setting).stderr.splitlines()
    return [re.fullmatch(r"\[\d+:\d+\] (.*) in \d+\.\d us", line)[1] for line in lines]


def test_a_line_has_the_arguments_the_status_and_the_outputs():
    assert traced("driver.cuMemAllocAsync(64, hStream=driver.CUstream(255))") == [
        "driver.cuMemAllocAsync(bytesize=64, hStream=<CUstream 0xff>) -> (CUDA_SUCCESS, <CUdeviceptr 0x1>)"
    ]


def test_structs_show_what_is_set_and_large_values_are_cut():
    code = "driver.cuMemcpy2D(driver.CUDA_MEMCPY2D(Height=2)); driver.cuModuleLoadData(b'x' * 10**6)\n"
    struct, image, array = traced(code + "driver.cuMemcpyHtoD(1, numpy.zeros(9), 8)")
    assert struct.startswith("driver.cuMemcpy2D(pCopy=CUDA_MEMCPY2D(Height=2))")
    assert f"b'{'x' * 80}'... (1000000)" in image
    assert "srcHost=<ndarray>" in array


def test_an_exception_is_logged_and_still_raised():
    (line,) = traced("try: driver.cuInit(-1)\nexcept OverflowError: pass\nelse: raise SystemExit(1)")
    assert line.startswith("driver.cuInit(Flags=-1) -> raised OverflowError: cuInit() argument 'Flags'")


def test_the_callers_text_stays_on_one_line():
    code = "driver.cuModuleLoad('a\\n\\x1b[2J')\ntry: driver.cuInit(**{'b\\nc': 0})\nexcept TypeError: pass"
    first, second = traced(code)
    assert r"fname='a\n\x1b[2J'" in first
    assert r"b\nc=0" in second


def test_a_file_is_appended_to(tmp_path):
    path = tmp_path / "é trace.log"
    for _ in range(2):
        assert traced("assert pickle.loads(pickle.dumps(driver.cuInit))(0) == (0,)", str(path)) == []
    assert path.read_text().count("driver.cuInit(Flags=0) -> (CUDA_SUCCESS)") == 2


def test_a_file_that_cannot_be_written_is_named(tmp_path):
    done = python(SETUP, check=False, CULEAN_TRACE=str(tmp_path / "absent/trace.log"))
    assert "CULEAN_TRACE names a file that cannot be written" in done.stderr


def test_a_full_disk_does_not_lose_the_result():
    assert python(SETUP + "print(int(driver.cuMemAlloc(1)[1]))", CULEAN_TRACE="/dev/full").stdout == "1\n"


@pytest.mark.parametrize("setting", ["", "0"])
def test_switched_off_nothing_is_wrapped(setting):
    assert traced("assert driver.cuInit.__self__ is driver; driver.cuInit(0)", setting) == []

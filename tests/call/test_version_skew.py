"""Libraries that are older or newer than the headers: missing functions, unknown numbers and longer structs."""

import contextlib
import ctypes
import inspect

import fake
import pytest
from cuda.bindings import cufile, driver, nvfatbin, nvjitlink, nvml, nvrtc, nvvm, runtime
from cuda.bindings._v2 import driver as raising_driver
from cuda.bindings._v2 import nvrtc as raising_nvrtc
from cuda.bindings._v2 import runtime as raising_runtime
from fake.build import SONAMES
from support import ok, python, shared_library

from generator.parse.ctype import Pointer, is_const

UNKNOWN = 4321

# The release is that of the function's newest PFN typedef.
DRIVER_OF_VERSION = """
    import culean, fake, launch_support
    from cuda.bindings import driver
    from cuda.bindings._internal.utils import FunctionNotFoundError
    from cuda.bindings._v2 import driver as raising
    version, stand_in = {}, fake.load("driver")
    stand_in.set_version(version)
    model = launch_support.Driver()
    model.cuDriverGetVersion = lambda call: call.write(0, version)
    def failing():
        with stand_in.answering(lambda call: call.write(0, version) if "Version" in call.name else 2):
            try:
                raising.mem_alloc_v2(1)
            except raising.OutOfMemoryError:
                return
        raise AssertionError
    needs = [
        ("12.0", lambda: driver.cuMemAlloc(1)),
        ("12.0", lambda: driver.cuLaunchHostFunc(0, print, None)),
        ("12.0", lambda: raising.graph_host_node_set_params(1, raising.HostNodeParams_v1(fn=print))),
        ("12.0", failing),
        ("12.3", lambda: driver.cuGraphGetEdges(1)),
        ("12.4", lambda: model.kernel("")(1, 1)),
        ("12.5", lambda: driver.cuCtxCreate(None, 0, 0)),
        ("12.8", lambda: raising.event_elapsed_time_v2(1, 2)),
        ("13.0", lambda: driver.cuMemcpyBatchAsync([], [], [], 0, [], [], 0, 0)),
        ("13.2", lambda: driver.cuLaunchHostFunc_v2(0, 0, 0, 0)),
    ]
    for release, action in needs:
        with stand_in.answering(lambda call: getattr(model, call.name, lambda call: None)(call)):
            try:
                action()
                print(release, "works")
            except FunctionNotFoundError as error:
                print(release, "is missing:", error)
"""


@pytest.mark.parametrize("installed", ["12.0", "12.4", "13.0", "15.2"])
def test_a_driver_serves_what_its_release_has_and_names_both_versions_for_the_rest(installed):
    major, minor = map(int, installed.split("."))
    lines = python(DRIVER_OF_VERSION.format(1000 * major + 10 * minor)).stdout.splitlines()
    assert len(lines) == 10
    for release, outcome in (line.split(" ", 1) for line in lines):
        if float(release) <= float(installed):
            assert outcome == "works"
        else:
            assert outcome.endswith(f"the installed CUDA driver is {installed}")
            assert release == "12.4" or f"part of version {release}," in outcome


def library_with(tmp_path, library, source):
    """Code that puts a library with only these functions in the real one's place."""
    path = shared_library(tmp_path / SONAMES[library], f"#include <string.h>\n{source}")
    return f"import ctypes; ctypes.CDLL({path!r})\n"


def test_a_driver_before_12_is_told_to_be_updated(tmp_path):
    code = library_with(tmp_path, "driver", "int cuGetProcAddress(void) { return 0; }")
    error = python(code + "from cuda.bindings import driver; driver.cuInit(0)", check=False).stderr
    assert "RuntimeError: the installed CUDA driver is older than 12.0: update" in error


def test_the_runtime_answers_a_driver_before_13_with_its_own_status():
    code = """
        import fake
        from cuda.bindings import runtime
        from cuda.bindings._v2 import runtime as raising
        stand_in = fake.load("driver")
        stand_in.set_version(12040)
        with stand_in.answering(lambda call: call.write(0, 12040) if call.name == "cuDriverGetVersion" else None):
            print(runtime.cudaGetDeviceCount()[0].name)
            raising.malloc(1)
    """
    done = python(code, check=False)
    assert done.stdout == "cudaErrorInsufficientDriver\n"
    assert "InsufficientDriverError" in done.stderr.splitlines()[-1]


TWO_NUMBERS = "int {}(int *major, int *minor) {{ *major = 13, *minor = 0; return 0; }}".format


@pytest.mark.parametrize(
    ("module", "source", "call", "missing", "installed"),
    [
        ("nvrtc", TWO_NUMBERS("nvrtcVersion"), "nvrtcGetBundledHeadersInfo()", "nvrtcGetBundledHeadersInfo", "13.0"),
        ("_v2.nvrtc", TWO_NUMBERS("nvrtcVersion"), "get_tile_ir(1)", "nvrtcGetTileIRSize", "13.0"),
        (
            "nvjitlink",
            TWO_NUMBERS("nvJitLinkVersion"),
            "get_linked_ltoir_size(1)",
            "nvJitLinkGetLinkedLTOIRSize",
            "13.0",
        ),
        ("nvfatbin", TWO_NUMBERS("nvFatbinVersion"), "size(1)", "nvFatbinSize", "13.0"),
        ("nvvm", "", "create_program()", "nvvmCreateProgram", "older"),
        ("cufile", "", "stats_start()", "cuFileStatsStart", "older"),
        (
            "nvml",
            'int nvmlSystemGetNVMLVersion(char *text) { strcpy(text, "12.550"); return 0; }',
            "device_get_hostname_v1(1)",
            "nvmlDeviceGetHostname_v1",
            "12.550",
        ),
    ],
)
def test_a_library_that_lacks_a_function_says_which(tmp_path, module, source, call, missing, installed):
    code = library_with(tmp_path, module.removeprefix("_v2."), source)
    code += f"import cuda.bindings.{module} as module; module.{call}"
    last = python(code, check=False).stderr.splitlines()[-1]
    assert "FunctionNotFoundError: " in last
    assert f"function {missing} is not found: it is part of version " in last
    assert last.endswith(f" is {installed}")


# These run in a process of their own, since a library's fake cannot be taken out again.
def in_child(scenario):
    python(f"from tests.call import test_version_skew; test_version_skew.{scenario.__name__}()", PYTHONMALLOC="debug")


def unknown_statuses():
    as_status = {"driver": driver.cuDeviceGetCount, "runtime": runtime.cudaGetDeviceCount}
    for library, call in (as_status | {"nvrtc": nvrtc.nvrtcGetNumSupportedArchs}).items():
        with fake.load(library).answering(lambda call: UNKNOWN):
            assert call() == (UNKNOWN, None)
    raising = [
        ("driver", raising_driver.device_get_count, raising_driver.DriverError),
        ("runtime", raising_runtime.get_device_count, raising_runtime.CudaError),
        ("nvrtc", raising_nvrtc.version, raising_nvrtc.NvrtcError),
        ("nvml", nvml.device_get_count_v2, nvml.NvmlError),
        ("cufile", cufile.get_version, cufile.cuFileError),
        ("nvjitlink", nvjitlink.version, nvjitlink.nvJitLinkError),
        ("nvvm", nvvm.version, nvvm.nvvmError),
        ("nvfatbin", nvfatbin.version, nvfatbin.nvFatbinError),
    ]
    for library, function, base in raising:
        with (
            fake.load(library).answering(lambda call: None if call.name.endswith("ErrorString") else UNKNOWN),
            pytest.raises(base, match=str(UNKNOWN)) as caught,
        ):
            function()
        assert (caught.type, caught.value.status) == (base, UNKNOWN)


def test_a_status_from_a_later_release_comes_back_as_its_number():
    in_child(unknown_statuses)


def test_an_enum_value_from_a_later_release_comes_back_as_its_number(fake_driver):
    def answer(call):
        call.write(1 if call.name == "cuGraphNodeGetType" else 0, UNKNOWN.to_bytes(4, "little"))

    with fake_driver.answering(answer):
        assert ok(driver.cuGraphNodeGetType(1)) == raising_driver.graph_node_get_type(1) == UNKNOWN
        properties = ok(driver.cuMemGetAllocationPropertiesFromHandle(1))
    assert properties.type == UNKNOWN
    assert f"type : {UNKNOWN}" in repr(properties)


def _write_longer_structs(call):
    """Writes three times the length of each struct that does not say its own version. Returns whether there was one."""
    header, found = call.fake.header, False
    for index, parameter in enumerate(call.parameters):
        pointer = header.resolve(parameter.type)
        record = isinstance(pointer, Pointer) and not is_const(pointer.target) and header.record_of(pointer.target)
        if record and call[index] and not header.is_opaque(parameter.type) and record.members[0].name != "version":
            size = call.target_size(index)
            ctypes.memset(call[index] + size, 0xEE, 2 * size)
            found = True
    return found


def twice(function, *arguments):
    """The engine keeps one dead struct of each class for later, so it takes two for one to be freed."""
    return function(*arguments), function(*arguments)


def longer_structs():
    lengthened = set()

    def answer(call):
        if _write_longer_structs(call):
            lengthened.add(call.name)

    with fake.load("nvml").answering(answer):
        for name, function in inspect.getmembers(nvml, inspect.isbuiltin):
            # Those that take more than numbers refuse these.
            with contextlib.suppress(TypeError, ValueError):
                if "_get_" in name and len(names := inspect.signature(function).parameters) <= 2:
                    twice(function, *[0] * len(names))
        twice(nvml.device_get_field_values, 1, [1])
    assert len(lengthened) > 50
    with fake.load("nvrtc").answering(answer):
        twice(nvrtc.nvrtcGetBundledHeadersInfo)
        twice(raising_nvrtc.get_bundled_headers_info)
    memory = bytearray(1000)
    with fake.load("cufile").answering(answer):
        size = fake.load("cufile").numbers["sizeof(CUfileDrvProps_t)"]
        cufile.driver_get_properties(memoryview(memory)[:size])
        cufile.get_stats_l1(cufile.StatsLevel1())
    assert memory == bytes(1000)
    assert {"nvrtcGetBundledHeadersInfo", "cuFileDriverGetProperties", "cuFileGetStatsL1"} <= lengthened

    def list_processes(call):
        """Each item has one more member."""
        if call.name.endswith("String"):
            return None
        has_room = call.numbers(1)[0] >= 200
        call.write(1, 200)
        if has_room:
            ctypes.memset(call[2], 0, 200 * (call.target_size(2) + 8))
        return 0 if has_room else int(nvml.Return.ERROR_INSUFFICIENT_SIZE)

    with fake.load("nvml").answering(list_processes):
        assert len(nvml.device_get_compute_running_processes_v3(1)) == 200


def test_a_library_whose_structs_have_grown_overruns_nothing():
    """Python's debugging allocator ends the process when it frees a block that was overrun."""
    in_child(longer_structs)

"""What _v2.driver does beyond cuda-bindings: its errors, its checks, and the arguments that it also takes."""

import array
import ctypes
import pickle
import threading

import numpy
import pytest
from cuda.bindings import driver as legacy
from cuda.bindings._v2 import driver

WORDS = ctypes.create_string_buffer(b"the driver's words")
TILED = {"tensor_data_type": 7, "tensor_rank": 2, "global_address": 4096, "global_dim": [64, 32]}
TILED |= {"global_strides": [256], "box_dim": [16, 8], "element_strides": [1, 2]}
TILED |= dict.fromkeys(("interleave", "swizzle", "l2promotion", "oob_fill"), 0)


def failing(status, log=""):
    """A driver whose calls fail, and whose error log is `log`."""

    def answer(call):
        if call.name == "cuGetErrorString":
            return call.write("pStr", ctypes.addressof(WORDS))
        if call.name == "cuLogsCurrent":
            return call.write("iterator_out", 31)
        if call.name != "cuLogsDumpToMemory":
            return status
        data = log.encode(errors="surrogateescape")
        assert len(data) < call.numbers("size")[0]
        call.write("buffer", data + b"\0")
        return call.write("size", len(data))

    return answer


def line(message, thread=None):
    return f"[12:00:00.000][{thread or threading.get_ident()}][CUDA][E] {message}\n"


def closing(function="cuMemAlloc_v2", status=1, thread=None):
    return line(f"Returning {status} (CUDA_ERROR_SOMETHING) from {function}", thread)


def error_of(fake, answer, function, *arguments):
    with fake.answering(answer), pytest.raises(driver.DriverError) as caught:
        function(*arguments)
    return caught.value


def test_an_error_names_the_function_the_code_and_its_description(fake_driver):
    error = error_of(fake_driver, failing(2), driver.mem_alloc_v2, 1)
    assert (type(error), error.status, type(error.status)) == (driver.OutOfMemoryError, 2, int)
    assert str(error) == "mem_alloc_v2(): CUDA_ERROR_OUT_OF_MEMORY (2): the driver's words"


def test_every_status_raises_a_class_of_its_own(fake_driver):
    errors = {code: error_of(fake_driver, failing(code), driver.init, 0) for code in driver.Result if code}
    assert all(error.status == code for code, error in errors.items())
    assert len({type(error) for error in errors.values()} - {driver.DriverError}) == len(errors)
    assert type(errors[driver.Result.ERROR_TIMEOUT]) is driver.DriverTimeoutError


def test_a_status_from_a_newer_driver_raises_the_base_class(fake_driver):
    error = error_of(fake_driver, failing(12345), driver.init, 0)
    assert (type(error), error.status) == (driver.DriverError, 12345)


def test_the_note_has_this_threads_messages_about_this_failure(fake_driver):
    log = line("an earlier failure") + closing() + line("first") + line("another thread's", 7)
    log += line("second] 100%s \udcff") + closing(thread=7) + closing() + line("another thread's", 7)
    error = error_of(fake_driver, failing(1, log), driver.mem_alloc_v2, 0)
    assert error.__notes__ == ["first\nsecond] 100%s \\xff"]
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), copy.status, copy.__notes__) == (type(error), str(error), 1, error.__notes__)


@pytest.mark.parametrize(
    "log",
    [
        lambda: "",
        lambda: "no known form\n[\n]\n[]\n",
        lambda: line("why") + closing("cuMemAllocHost_v2"),
        lambda: line("why") + closing(status=10),
        lambda: line("why", 7) + closing(thread=7),
        lambda: line("an earlier failure") + closing() + closing(),
        lambda: line("an earlier failure") + closing() + line("unfinished"),
    ],
)
def test_no_note_comes_from_another_failure(fake_driver, log):
    assert not hasattr(error_of(fake_driver, failing(1, log()), driver.mem_alloc_v2, 0), "__notes__")


def test_a_thread_reads_the_whole_log_only_once(fake_driver):
    positions = []

    def answer(call):
        if call.name == "cuLogsDumpToMemory":
            positions.append(call["iterator"] and call.numbers("iterator"))
        return failing(1)(call)

    worker = threading.Thread(target=lambda: [error_of(fake_driver, answer, driver.init, 0) for _ in range(2)])
    worker.start()
    worker.join()
    assert positions == [0, [31]]


def test_the_log_is_not_read_on_success_or_for_not_ready(fake_driver):
    with fake_driver.answering(failing(0)) as calls:
        driver.stream_query(0)
    with fake_driver.answering(failing(600)) as later, pytest.raises(driver.NotReadyError):
        driver.stream_query(0)
    assert [call.name for call in calls + later] == ["cuStreamQuery", "cuStreamQuery", "cuGetErrorString"]


@pytest.mark.parametrize("status", [0, 600, 700])
@pytest.mark.parametrize(("name", "symbol"), [("stream", "cuStreamQuery"), ("event", "cuEventQuery")])
def test_a_query_without_raising_returns_the_status(fake_driver, name, symbol, status):
    with fake_driver.answering(lambda call: status) as calls:
        result = getattr(driver, f"{name}_query_no_raise")(77)
    assert (result, type(result)) == (status, int)
    assert [(call.name, call[0]) for call in calls] == [(symbol, 77)]


@pytest.mark.parametrize(
    "dimensions",
    [
        [64, 32],
        (64, 32),
        numpy.array([64, 32], "u8"),
        numpy.array([64, 0, 32], "i2")[::2],
        numpy.array([64, 32], ">u8"),
        array.array("I", [64, 32]),
        (ctypes.c_uint64 * 2)(64, 32),
    ],
)
def test_an_array_is_any_sequence_of_ints_or_an_address(fake_driver, dimensions):
    memory, seen = (ctypes.c_uint64 * 2)(64, 32), []
    with fake_driver.answering(lambda call: seen.append((call.numbers("globalDim", 2), call.numbers("boxDim", 2)))):
        for given in (dimensions, ctypes.addressof(memory)):
            assert type(driver.tensor_map_encode_tiled(**TILED | {"global_dim": given})) is driver.TensorMap
    assert seen == [([64, 32], [16, 8])] * 2


def test_jit_options_are_lists_or_addresses(fake_driver):
    keys, values, seen = (ctypes.c_int * 1)(driver.JitOption.MAX_REGISTERS), (ctypes.c_void_p * 1)(40), []
    with fake_driver.answering(lambda call: seen.append(call.numbers("options") + call.numbers("optionValues"))):
        driver.module_load_data_ex(b"image", 1, [driver.JitOption.MAX_REGISTERS], [40])
        driver.module_load_data_ex(b"image", 1, ctypes.addressof(keys), ctypes.addressof(values))
    assert seen == [[0, 40]] * 2


def test_an_attribute_goes_in_by_address_or_in_a_buffer(fake_driver):
    value, seen = ctypes.c_uint64(1 << 40), []
    with fake_driver.answering(lambda call: seen.append(call["value"])):
        for given in (ctypes.addressof(value), value):
            driver.mem_pool_set_attribute(1, driver.MemPoolAttribute.RELEASE_THRESHOLD, given)
    assert seen == [ctypes.addressof(value)] * 2


def test_a_struct_goes_in_as_itself_or_by_address(fake_driver):
    location, seen = driver.MemLocation_v1(type=1, id=5), []
    with fake_driver.answering(lambda call: seen.append(call.raw("location"))):
        driver.mem_advise_v2(1, 2, 3, location)
        driver.mem_advise_v2(1, 2, 3, location.ptr)
    assert seen == [b"\1\0\0\0\5\0\0\0"] * 2


def test_records_of_a_union_go_in_as_a_numpy_array(fake_driver):
    records, seen = numpy.zeros(2, driver.mem_access_desc_v1_dtype), []
    records["flags_"] = 1, 3
    with fake_driver.answering(lambda call: seen.append(call.read("desc", 2))):
        driver.mem_set_access(1, 2, records, 2)
    assert seen == [bytes(8) + b"\1\0\0\0" + bytes(8) + b"\3\0\0\0"]


def tiled(**changes):
    return driver.tensor_map_encode_tiled(**TILED | changes)


REFUSED = [
    (TypeError, "h_stream", lambda: driver.stream_synchronize(None)),
    (TypeError, "h_stream", lambda: driver.stream_synchronize(legacy.CUstream(5))),
    (TypeError, "h_stream", lambda: driver.stream_synchronize(1.0)),
    (TypeError, "dptr", lambda: driver.mem_free_v2(None)),
    (TypeError, "p_copy", lambda: driver.memcpy_2d_v2(legacy.CUDA_MEMCPY2D())),
    (TypeError, "p_copy", lambda: driver.memcpy_2d_v2(driver.MemCpy3d_v2())),
    (TypeError, "desc", lambda: driver.mem_set_access(1, 2, [legacy.CUmemAccessDesc()], 1)),
    (TypeError, "desc", lambda: driver.mem_set_access(1, 2, numpy.zeros(3, driver.clique_info_dtype), 1)),
    (TypeError, "global_dim", lambda: tiled(global_dim=bytes(16))),
    (TypeError, "srcs", lambda: driver.memcpy_batch_async([1], 4096, [1], None, None, 0)),
    (OverflowError, "flags", lambda: driver.stream_create(1 << 32)),
    (OverflowError, "global_dim", lambda: tiled(global_dim=numpy.array([64, -1]))),
    (OverflowError, "box_dim", lambda: tiled(box_dim=numpy.array([1 << 32, 1]))),
    (ValueError, "global_dim", lambda: tiled(global_dim=numpy.array([64]))),
    (ValueError, "global_dim", lambda: tiled(global_dim=0)),
    (ValueError, "location", lambda: driver.mem_advise_v2(1, 2, 3, 0)),
    (ValueError, "src_host", lambda: driver.memcpy_htod_v2(1, bytes(8), 9)),
    (ValueError, "dst_host", lambda: driver.memcpy_dtoh_v2(bytes(8), 1, 8)),
    (ValueError, "dependencies", lambda: driver.graph_add_empty_node(1, [2], 2)),
    (ValueError, "desc", lambda: driver.mem_set_access(1, 2, driver.MemAccessDesc_v1(1), 2)),
    (ValueError, "dsts", lambda: driver.memcpy_batch_async([1, 2], [3], [4], None, None, 0)),
    (ValueError, "dsts", lambda: driver.memcpy_batch_async([1], [3, 4], [5, 6], None, None, 0)),
    (ValueError, "data_sizes", lambda: driver.mem_range_get_attributes([4], [1, 2], 1, 1)),
    (ValueError, "value", lambda: driver.mem_pool_set_attribute(1, 4, ctypes.c_int(1))),
    (ValueError, "buffer", lambda: driver.logs_dump_to_memory(0, bytearray(4), ctypes.c_size_t(5), 0)),
    (ValueError, "size", lambda: driver.logs_dump_to_memory(0, bytearray(4), ctypes.c_int(1), 0)),
    (ValueError, "attrs", lambda: driver.launch_kernel_ex(driver.LaunchConfig(num_attrs=1), 1, None, 0)),
]


@pytest.mark.parametrize(("error", "parameter", "action"), REFUSED)
def test_bad_input_is_refused_by_name_before_the_call(fake_driver, error, parameter, action):
    with fake_driver.answering() as calls, pytest.raises(error, match=f"'{parameter}'"):
        action()
    assert calls == []


def test_there_is_one_capability_for_each_operation(fake_driver):
    with fake_driver.answering(lambda call: call.write("capabilities", 5, 6, 7)):
        assert driver.device_get_p2p_atomic_capabilities([0, 1, 2], 3, 0, 1).tolist() == [5, 6, 7]


def test_there_is_one_location_for_each_summary(fake_driver):
    with fake_driver.answering(lambda call: call.write("location_out", *(n << 32 | 1 for n in (4, 5, 6)))):
        assert [(item.type, item.id) for item in driver.mem_get_location_info(1, 130, 64, 1)] == [
            (1, 4),
            (1, 5),
            (1, 6),
        ]


def test_there_is_room_for_every_clique(fake_driver):
    def answer(call):
        if call.name == "cuDeviceGetCliqueInfo":
            assert call.numbers("count") == [100]
            call.write("cliqueInfo", *(number << 32 for number in range(100)))
        call.write("count", 100)

    with fake_driver.answering(answer):
        assert driver.device_get_clique_info(0).id.tolist() == list(range(100))


def test_an_empty_module_is_not_enumerated(fake_driver):
    with fake_driver.answering() as calls:
        assert len(driver.module_enumerate_functions(1)) == 0
    assert [call.name for call in calls] == ["cuModuleGetFunctionCount"]


def test_a_struct_keeps_the_list_that_it_points_at(fake_driver):
    config, seen = driver.LaunchConfig(num_attrs=2), []
    config.attrs = [driver.LaunchAttribute(id=4), driver.LaunchAttribute(id=8)]
    with fake_driver.answering(lambda call: seen.append(driver.LaunchConfig.from_ptr(call["config"]).attrs)):
        driver.launch_kernel_ex(config, 1, None, 0)
    assert seen == [config.attrs]
    assert [driver.LaunchAttribute.from_ptr(config.attrs + 72 * index).id for index in range(2)] == [4, 8]

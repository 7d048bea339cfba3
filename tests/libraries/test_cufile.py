"""cufile on the fake library: errors, extents, and statistics from other releases."""

import ctypes
import errno
import os
import pickle
import struct

import fake
import numpy
import pytest
from cuda.bindings import cufile
from support import python, shared_library

TRANSFERS = {
    "read": lambda: cufile.read(1, 0x1000, 4096, 0, 0),
    "write": lambda: cufile.write(1, 0x1000, 4096, 0, 0),
    "readv": lambda: cufile.readv(1, cufile.IOVec(2), 0),
    "writev": lambda: cufile.writev(1, cufile.IOVec(2), 0),
}


@pytest.fixture
def library():
    return fake.load("cufile")


def stand_in(folder, source):
    """Python code that loads a cuFile made of this C."""
    path = shared_library(folder / "libcufile.so.0", source)
    return f"import ctypes; ctypes.CDLL({path!r}); from cuda.bindings import cufile"


@pytest.mark.parametrize("name", TRANSFERS)
def test_a_short_transfer_is_returned_and_a_negated_status_raises(library, name):
    for count in (0, 100, 1 << 40):
        with library.answering(lambda call, count=count: count):
            assert TRANSFERS[name]() == count
    with library.answering(lambda call: -5027), pytest.raises(cufile.cuFileError, match="NOT_REGISTERED") as caught:
        TRANSFERS[name]()
    assert (caught.value.status, caught.value.cuda_error) == (cufile.OpError.HANDLE_NOT_REGISTERED, None)


def test_minus_one_raises_what_errno_says(tmp_path):
    reasons = {"Read": errno.EACCES, "Write": errno.ENOSPC, "Readv": errno.EISDIR, "Writev": errno.EBADF}
    source = "".join(f"long cuFile{name}() {{ errno = {code}; return -1; }}" for name, code in reasons.items())
    code = f"""
        {stand_in(tmp_path, "#include <errno.h>" + os.linesep + source)}
        for name in "read", "write", "readv", "writev":
            try:
                getattr(cufile, name)(1, *((cufile.IOVec(), 0) if name[-1] == "v" else (0x1000, 1, 0, 0)))
            except OSError as error:
                print(error.errno)
    """
    assert python(code).stdout.split() == list(map(str, reasons.values()))


def test_a_status_of_cufiles_own_in_errno_is_no_os_error(tmp_path):
    source = "#include <errno.h>\nlong cuFileWrite() { errno = 5019; return -1; }"
    error = python(f"{stand_in(tmp_path, source)}; cufile.write(1, 0x1000, 1, 0, 0)", check=False).stderr
    assert "cuFileError: write(): CU_FILE_INVALID_FILE_OPEN_FLAG (5019)" in error


def test_a_driver_error_keeps_both_statuses(library):
    with library.answering(lambda call: struct.pack("ii", 5011, 2)), pytest.raises(cufile.cuFileError) as caught:
        cufile.driver_open()
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value)), cufile.cuFileError(5011, cu_err=2)):
        assert (error.status, error.cuda_error) == (5011, 2)
        assert str(error).endswith("CUDA status: CUDA_ERROR_OUT_OF_MEMORY (2)")


@pytest.mark.parametrize(("answer", "expected"), [((5999, 0), (5999, None)), ((5011, 12345), (5011, 12345))])
def test_a_status_from_a_newer_library_is_kept(library, answer, expected):
    with library.answering(lambda call: struct.pack("ii", *answer)), pytest.raises(cufile.cuFileError) as caught:
        cufile.driver_open()
    assert (caught.value.status, caught.value.cuda_error) == expected


def test_host_buffers_take_the_place_of_addresses(library):
    def serve(call):
        ctypes.memmove(call["bufPtr_base"] + call["bufPtr_offset"], b"data", 4)
        return 4

    buffer = bytearray(b"......")
    with library.answering(serve):
        assert cufile.read(1, buffer, 4, 0, 2) == 4
    assert buffer == b"..data"


def test_vectors_keep_their_buffers_and_pass_their_count(library):
    vectors, seen = cufile.IOVec(2), []
    vectors[0].base_, vectors[0].len = bytearray(b"first"), 5
    vectors[1].base_, vectors[1].len = numpy.frombuffer(bytearray(b"second"), "u1"), 3

    def serve(call):
        fields = struct.iter_unpack("QQ", call.read("iov", call["iovcnt"]) if call["iovcnt"] else b"")
        seen.append([ctypes.string_at(*field) for field in fields])

    with library.answering(serve):
        for given in (vectors, [vectors[1], vectors[0]], []):
            cufile.writev(1, given, 0)
    assert seen == [[b"first", b"sec"], [b"sec", b"first"], []]


def test_events_arrive_with_their_count(library):
    def serve(call):
        call.write("nr", 1)
        call.write("iocbp", struct.pack("QiQ", 77, 16, 4096))

    events, count = cufile.IOEvents(2), ctypes.c_uint(2)
    with library.answering(serve):
        cufile.batch_io_get_status(1, 1, count, events, None)
    assert (count.value, events[0].cookie, events[0].status, events[0].ret) == (1, 77, cufile.Status.COMPLETE, 4096)


def short_batch():
    params = cufile.IOParams()
    params.u.batch.dev_ptr_base, params.u.batch.size_, params.u.batch.dev_ptr_offset = bytearray(8), 8, 1
    return params


@pytest.mark.parametrize(
    "call",
    [
        lambda: cufile.read(1, bytearray(8), 9, 0, 0),
        lambda: cufile.read(1, bytearray(8), 8, 0, 1),
        lambda: cufile.read(1, bytearray(8), 1, 0, -1),
        lambda: cufile.read(1, bytes(8), 8, 0, 0),
        lambda: cufile.write(1, bytes(8), 9, 0, 0),
        lambda: cufile.buf_register(bytearray(8), 9, 0),
        lambda: cufile.readv(1, cufile.IOVec(base_=bytearray(8), len=9), 0),
        lambda: cufile.read_async(1, 0x1000, ctypes.c_uint32(), 8, 16, 24, 0),
        lambda: cufile.write_async(1, 0x1000, 8, 16, 24, bytes(8), 0),
        lambda: cufile.batch_io_submit(1, 3, cufile.IOParams(2), 0),
        lambda: cufile.batch_io_submit(1, 1, short_batch(), 0),
        lambda: cufile.batch_io_get_status(1, 1, ctypes.c_uint(3), cufile.IOEvents(2), 0),
        lambda: cufile.batch_io_get_status(1, 1, ctypes.c_uint(1), cufile.IOEvents(), bytes(8)),
        lambda: cufile.handle_register(cufile.Descr(0)),
        lambda: cufile.driver_get_properties(bytearray(8)),
        lambda: cufile.get_parameter_string(0, -1),
        lambda: cufile.get_parameter_posix_pool_slab_array(bytearray(16), bytearray(15), 2),
        lambda: cufile.set_parameter_posix_pool_slab_array([4, 8], [1], 2),
    ],
)
def test_what_would_overrun_is_refused_before_the_call(library, call):
    with library.answering() as calls, pytest.raises(ValueError, match="expected"):
        call()
    assert calls == []


def test_statistics_of_a_lower_level_are_refused(library):
    with pytest.raises(TypeError, match="StatsLevel3"):
        cufile.get_stats_l3(cufile.StatsLevel1())


def test_statistics_from_a_newer_library_stay_inside_the_struct(library):
    size = cufile.stats_level1_dtype.itemsize
    memory = ctypes.create_string_buffer(2 * size)
    with library.answering(lambda call: call.write("stats", b"\1" * 2 * size)):
        cufile.get_stats_l1(ctypes.addressof(memory))
    assert memory.raw == b"\1" * size + bytes(size)


@pytest.mark.parametrize("argument", ["stats", "stats.ptr"])
def test_statistics_from_before_readv_land_in_their_members(tmp_path, argument):
    # In cuFile 1.15 to 1.18 the first level is 14 words shorter. This one numbers its words from 1.
    words = cufile.stats_level1_dtype.itemsize // 8 - 14
    source = f"long cuFileGetStatsL2(long *s) {{ for (int i = 0; i < {words + 64}; i++) s[i] = i + 1; return 0; }}"
    code = f"""
        {stand_in(tmp_path, source)}
        stats = cufile.StatsLevel2()
        stats.basic.readv_ops.ok = 9
        cufile.get_stats_l2({argument})
        print(stats.basic.last_batch_write_bytes, stats.basic.readv_ops.ok)
        print(stats.read_size_kb_hist[0], stats.write_size_kb_hist[31])
    """
    assert list(map(int, python(code).stdout.split())) == [words, 0, words + 1, words + 64]

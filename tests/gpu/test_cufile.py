"""The real cuFile. The file is in /dev/shm, the one place where cuFile 1.20 registers it without udev."""

import ctypes
import random
import tempfile
from pathlib import Path

import pytest
from cuda.bindings import cufile, driver
from served import only_13
from support import ok

SIZE = 1 << 20
HALF = SIZE // 2
DATA = random.Random(0).randbytes(SIZE)


@pytest.fixture(autouse=True)
def opened(context, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # cuFile writes its log to the current folder
    cufile.set_parameter_bool(cufile.BoolConfigParameter.PROPERTIES_ALLOW_COMPAT_MODE, True)
    cufile.driver_open()
    yield
    cufile.driver_close()


@pytest.fixture
def path():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        Path(folder, "data").write_bytes(DATA)
        yield Path(folder, "data")


@pytest.fixture
def file(path):
    with open(path, "r+b") as stream:
        descr = cufile.Descr()
        descr.type, descr.handle.fd = cufile.FileHandleType.OPAQUE_FD, stream.fileno()
        try:
            handle = cufile.handle_register(descr.ptr)
        except cufile.cuFileError as error:
            pytest.skip(f"cuFile {cufile.get_version()} refuses the file: {error}")
        yield handle
        cufile.handle_deregister(handle)


def contents(memory):
    host = bytearray(SIZE)
    ok(driver.cuMemcpyDtoH(host, memory, SIZE))
    return host


@only_13
def test_parameters_read_back():
    level = cufile.get_parameter_string(cufile.StringConfigParameter.LOGGING_LEVEL, 64)
    assert level in ("ERROR", "WARN", "NOTICE", "INFO", "DEBUG", "TRACE")
    assert cufile.get_parameter_bool(cufile.BoolConfigParameter.PROPERTIES_ALLOW_COMPAT_MODE) is True
    batch_size = cufile.SizeTConfigParameter.PROPERTIES_IO_BATCHSIZE
    least, most = cufile.get_parameter_min_max_value(batch_size)
    assert 0 < least <= cufile.get_parameter_size_t(batch_size) <= most
    assert cufile.use_count() >= 1


@only_13
def test_a_buffer_registers_once_and_is_counted(memory):
    cufile.set_stats_level(3)
    cufile.stats_reset()
    cufile.buf_register(memory, SIZE, 0)
    cufile.buf_deregister(memory)
    stats = cufile.StatsLevel3()
    cufile.get_stats_l3(stats)
    assert (cufile.get_stats_level(), stats.detailed.basic.buf_register_ops.ok) == (3, 1)
    with pytest.raises(cufile.cuFileError) as caught:
        cufile.buf_deregister(memory)
    assert caught.value.status == cufile.OpError.MEMORY_NOT_REGISTERED


def test_a_file_goes_to_the_gpu_and_back(file, memory, path):
    assert cufile.read(file, memory, SIZE, 0, 0) == SIZE
    assert contents(memory) == DATA
    assert cufile.write(file, memory, SIZE, SIZE, 0) == SIZE
    assert path.read_bytes() == DATA + DATA


def test_a_read_at_the_end_is_short(file, memory):
    assert cufile.read(file, memory, 4096, SIZE - 100, 0) == 100
    assert contents(memory)[:100] == DATA[-100:]


@only_13
def test_the_histogram_counts_a_read_by_its_size(file, memory):
    cufile.set_stats_level(2)
    cufile.stats_reset()
    cufile.read(file, memory, 48 << 10, 0, 0)
    stats = cufile.StatsLevel2()
    cufile.get_stats_l2(stats)
    # The buckets end at 4 KiB, 8 KiB, 16 KiB and so on.
    assert stats.read_size_kb_hist.nonzero()[0].tolist() == [4]
    assert (stats.basic.read_bytes, stats.write_size_kb_hist.sum()) == (48 << 10, 0)


def test_a_null_handle_raises(memory):
    with pytest.raises((cufile.cuFileError, OSError), match=r"(?i)invalid|not.registered"):
        cufile.write(0, memory, 4096, 0, 0)


@only_13
def test_vectors_scatter_and_gather(file, memory, path):
    if cufile.get_version() < 1190:
        pytest.skip("readv and writev came with cuFile 1.19")
    vectors = cufile.IOVec(2)
    vectors.base_, vectors.len = [memory + HALF, memory], HALF
    assert cufile.readv(file, vectors, 0) == SIZE
    assert contents(memory) == DATA[HALF:] + DATA[:HALF]
    assert cufile.writev(file, vectors, SIZE) == SIZE
    assert path.read_bytes() == DATA + DATA


def test_a_batch_reads_both_halves(file, memory):
    params, events = cufile.IOParams(2), cufile.IOEvents(2)
    params.mode, params.opcode, params.fh, params.cookie = cufile.BatchMode.BATCH, cufile.Opcode.READ, file, [1, 2]
    requests = params.u.batch
    requests.dev_ptr_base, requests.file_offset, requests.size_ = [memory, memory + HALF], [0, HALF], HALF
    batch, count = cufile.batch_io_set_up(2), ctypes.c_uint(2)
    cufile.batch_io_submit(batch, 2, params, 0)
    cufile.batch_io_get_status(batch, 2, count, events, (ctypes.c_long * 2)(5, 0))
    cufile.batch_io_destroy(batch)
    assert sorted((event.cookie, event.status, event.ret) for event in events) == [(1, 16, HALF), (2, 16, HALF)]
    assert contents(memory) == DATA


def test_a_stream_reads_and_writes_in_order(file, memory, stream, path):
    size, start, end = ctypes.c_size_t(SIZE), ctypes.c_long(0), ctypes.c_long(SIZE)
    read, written = ctypes.c_long(0), ctypes.c_long(0)
    cufile.stream_register(int(stream), 0)
    cufile.read_async(file, memory, size, start, start, read, int(stream))
    cufile.write_async(file, memory, size, end, start, written, int(stream))
    ok(driver.cuStreamSynchronize(stream))
    cufile.stream_deregister(int(stream))
    assert (read.value, written.value, contents(memory)) == (SIZE, SIZE, DATA)
    assert path.read_bytes() == DATA + DATA

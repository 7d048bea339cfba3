"""What cudla does beyond NVIDIA's package: checked sizes, lists of tasks, and fences that can be set."""

import ctypes
import gc
import struct

import fake
import numpy
import pytest
from compare.capsules import address_of
from compare.cudla import tasks_of, words
from cuda.bindings import cudla


@pytest.fixture
def library():
    return fake.load("cudla")


def made(cls, **members):
    item = cls()
    for name, value in members.items():
        setattr(item, name, value)
    return item


def fences(*numbers):
    return [made(cudla.Fence, fence=number, type=cudla.FenceType.FENCE) for number in numbers]


def test_a_list_of_tasks_arrives_with_its_tensors(library):
    tasks = [made(cudla.Task, module_handle=i, input_tensor=numpy.arange(i), output_tensor=[9]) for i in (1, 2)]
    seen = []
    with library.answering(lambda call: seen.extend(tasks_of(call))):
        cudla.submit_task(5, tasks, 2, 0, 0)
    assert seen == [(1, [9], [0], 0, 0), (2, [9], [0, 1], 0, 0)]


def test_a_task_keeps_its_events_and_their_fences(library):
    task = made(
        cudla.Task,
        wait_events=made(cudla.WaitEvents, pre_fences=fences(3, 4)),
        signal_events=made(cudla.SignalEvents, dev_ptrs=[7], eof_fences=fences(8)),
    )
    gc.collect()
    seen = []

    def read(call):
        ((*_, waits, signals),) = tasks_of(call)
        first, count = struct.unpack("QI", ctypes.string_at(waits, 12))
        seen.append(words(first, 2 * count))
        pointers, first, count = struct.unpack("QQI", ctypes.string_at(signals, 20))
        seen.extend([words(pointers, count), words(first, 2 * count)])

    with library.answering(read):
        cudla.submit_task(5, task, 1, 0, 0)
    assert seen == [[3, 1, 4, 1], [7], [8, 1]]


def test_fences_read_back():
    assert [item.fence for item in made(cudla.WaitEvents, pre_fences=fences(3, 4)).pre_fences] == [3, 4]


def test_a_list_of_addresses_outlives_its_task():
    task = made(cudla.Task, input_tensor=range(100))
    tensors = task.input_tensor
    task.input_tensor = [0] * 100
    del task
    assert list(tensors) == list(range(100))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cudla.submit_task(5, cudla.Task(), 2, 0, 0), "at least 2 items, got 1"),
        (lambda: cudla.submit_task(5, None, 1, 0, 0), "at least 1 items, got 0"),
        (lambda: cudla.module_load_from_memory(5, b"net", 4, 0), "at least 4 bytes"),
        (lambda: cudla.module_get_attributes(6, 6), "argument 'attr_type'"),
    ],
)
def test_what_would_run_past_an_end_is_refused(library, call, message):
    with library.answering() as calls, pytest.raises(ValueError, match=message):
        call()
    assert calls == []


def test_signals_need_a_fence_for_each_address(library):
    task = made(cudla.Task, signal_events=made(cudla.SignalEvents, eof_fences=fences(8), dev_ptrs=[6, 7]))
    with library.answering() as calls, pytest.raises(ValueError, match="eof_fences"):
        cudla.submit_task(5, task, 1, 0, 0)
    assert calls == []


def test_a_handle_is_given_up_once_also_through_its_capsule(library):
    with library.answering(lambda call: call.write("devHandle", 0x4400) if "Create" in call.name else None):
        device = cudla.create_device(0, 0)
        assert ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(address_of("cudla", "cudlaDestroyDevice"))(device) == 0
        with pytest.raises(ValueError, match="destroyed already"):
            cudla.destroy_device(device)
        cudla.destroy_device(cudla.create_device(0, 0))


def test_an_unknown_status_is_still_the_modules_error(library):
    with library.answering(lambda call: 99), pytest.raises(cudla.CudlaError) as raised:
        cudla.get_version()
    assert raised.value.status == 99

"""Who gets called with what, and how long the objects live, with the test playing the driver."""

import ctypes
import sys
import weakref

import numpy as np
import pytest
from cuda.bindings import driver
from support import HostFunction, Recording, is_released, ok, run_on_another_thread


def test_an_address_with_integer_data_goes_straight_to_the_driver(fake_driver):
    with fake_driver.answering() as calls:
        ok(driver.cuLaunchHostFunc(3, driver.CUhostFn(1234), 7))
    assert [(call.name, call["fn"], call["userData"]) for call in calls] == [("cuLaunchHostFunc", 1234, 7)]


@pytest.mark.parametrize("wrap", [lambda function: function, HostFunction])
def test_a_callback_and_its_data_live_until_the_stream_has_passed(fake_driver, wrap):
    seen, data = [], np.zeros(4)
    function = Recording(seen)
    watched, address = [weakref.ref(function), weakref.ref(data)], data.ctypes.data
    with fake_driver.answering(lambda call: call.write(1, 0) if "Capture" in call.name else None) as calls:
        ok(driver.cuLaunchHostFunc(3, wrap(function), data))
    del function, data
    work, release = (call for call in calls if call.name == "cuLaunchHostFunc")
    run_on_another_thread(work["fn"], work["userData"])
    assert seen.pop()[0] is watched[1]() if wrap is not HostFunction else seen.pop() == (address,)
    assert all(item() is not None for item in watched)
    run_on_another_thread(release["fn"], release["userData"])
    assert is_released(watched[1])


def test_a_failed_call_keeps_nothing(fake_driver):
    function = Recording([])
    watched = weakref.ref(function)
    with fake_driver.answering(lambda call: 1):
        assert driver.cuLaunchHostFunc(3, function, None) == (1,)
    del function
    assert is_released(watched)


@pytest.mark.parametrize("order", [("fn", "userData"), ("userData", "fn")])
def test_a_graph_owns_the_callback_of_its_host_node(fake_driver, order):
    seen, nodes = [], []
    given = {"fn": Recording(seen), "userData": 7}
    watched, params = weakref.ref(given["fn"]), driver.CUDA_HOST_NODE_PARAMS(**{name: given[name] for name in order})
    assert params.userData == 7
    with fake_driver.answering(
        lambda call: nodes.append(call.read("nodeParams")) if "Host" in call.name else None
    ) as calls:
        ok(driver.cuGraphAddHostNode(9, [], 0, params))
    del given, params
    _, create, retain = calls
    for _ in range(2):
        run_on_another_thread(*np.frombuffer(nodes[0], np.uint64).tolist())
    assert (seen, retain["graph"]) == ([(7,), (7,)], 9)
    run_on_another_thread(create["destroy"], create["ptr"])
    assert is_released(watched)


def test_a_registered_callback_lives_until_it_is_unregistered(fake_driver):
    seen = []
    function = Recording(seen)
    watched = weakref.ref(function)
    with fake_driver.answering(lambda call: call.write("callback_out", 55)) as calls:
        handle = ok(driver.cuLogsRegisterCallback(function, {"any": "object"}))
    del function
    log = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t)(
        calls[0]["callbackFunc"]
    )
    log(calls[0]["userData"], 1, b"careful, and no NUL yet", 7)
    assert seen == [({"any": "object"}, driver.CUlogLevel.CU_LOG_LEVEL_WARNING, b"careful", 7)]
    with fake_driver.answering(lambda call: 1):
        driver.cuLogsUnregisterCallback(handle)
    assert watched() is not None
    ok(driver.cuLogsUnregisterCallback(handle))
    assert watched() is None


def test_a_log_buffer_lives_as_long_as_its_linker(fake_driver):
    log = np.zeros(64, np.uint8)
    watched = weakref.ref(log)
    with fake_driver.answering(lambda call: call.write("stateOut", 56)):
        state = ok(driver.cuLinkCreate(2, [3, 4], [log, 64]))
    del log
    assert watched() is not None
    ok(driver.cuLinkDestroy(state))
    assert watched() is None


def test_a_callback_without_data_returns_its_answer_and_reports_its_exception(fake_driver, monkeypatch):
    def ask(call):
        size = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_int)(call["blockSizeToDynamicSMemSize"])
        call.write("minGridSize", size(32))
        call.write("blockSize", size(0))

    reported = []
    monkeypatch.setattr(sys, "unraisablehook", lambda event: reported.append(event.exc_type))
    with fake_driver.answering(ask):
        assert ok(driver.cuOccupancyMaxPotentialBlockSize(1, lambda threads: 6400 // threads, 0, 0)) == (200, 0)
    assert reported == [ZeroDivisionError]


@pytest.mark.parametrize("given", [ctypes.c_void_p(1), "f", 1.5, driver.CUstream(1)])
def test_what_is_no_function_is_refused(given):
    with pytest.raises(TypeError, match=r"cuLaunchHostFunc\(\) argument 'fn'"):
        driver.cuLaunchHostFunc(0, given, 0)

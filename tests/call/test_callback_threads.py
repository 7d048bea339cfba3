"""Callbacks on a library's own threads: beside blocked calls, at exit, and across a fork."""

import ctypes
import sys

import fake
import pytest
from cuda.bindings import driver, runtime
from cuda.bindings._v2 import driver as raising_driver
from cuda.bindings._v2 import runtime as raising_runtime
from support import python, run_on_another_thread, shared_library

# A thread that Python has never seen, as the driver's are. It holds a lock while it calls back.
WORKER = """
#include <pthread.h>
#include <stdlib.h>
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void (*function)(void *, long, const char *, long), *data;
static _Atomic int started;
void call(void) { function(data, 0, "", 0); }
void take_lock(void) { pthread_mutex_lock(&lock); pthread_mutex_unlock(&lock); }
static void *run(void *count) {
    for (long i = 0; i != (long)count; i++) {
        pthread_mutex_lock(&lock);
        started = 1;
        call();
        pthread_mutex_unlock(&lock);
        nanosleep(&(struct timespec){.tv_nsec = 100000}, 0);
    }
    return 0;
}
void start(void *given_function, void *given_data, long count) {
    function = given_function, data = given_data, started = 0;
    pthread_t thread;
    pthread_create(&thread, 0, run, (void *)count);
    pthread_detach(thread);
    while (!started) sched_yield();
}
void ask_occupancy(int index, void ***arguments) { *(int *)*arguments[0] = ((long (*)(int))*arguments[3])(32); }
void wait_at_exit(void) {
#ifndef _WIN32  // which has killed the thread by then, perhaps with the lock
    atexit(take_lock);
#endif
    atexit(call);
}
"""


@pytest.fixture(scope="module")
def prelude(tmp_path_factory):
    """Code for a new process. Its `enqueue` returns the function and the data that the driver would keep."""
    path = shared_library(tmp_path_factory.mktemp("worker") / "worker.so", WORKER)
    return f"""
        import atexit, ctypes, faulthandler, gc, os, sys, threading, time, fake
        from cuda.bindings import driver
        worker, stand_in = ctypes.CDLL({path!r}), fake.load("driver")
        faulthandler.dump_traceback_later(60, exit=True)
        def serve_calls_with(hook):
            ctypes.c_void_p.in_dll(stand_in.library, "fake_hook").value = ctypes.cast(hook, ctypes.c_void_p).value
        def enqueue(function):
            with stand_in.answering() as calls:
                driver.cuLaunchHostFunc(0, function, "data")
            return ctypes.c_void_p(calls[0]["fn"]), ctypes.c_void_p(calls[0]["userData"])
    """


def test_a_callback_runs_while_another_thread_waits_for_it_in_the_driver(prelude):
    code = """
        from cuda.bindings._v2 import driver as raising
        def slowly(data):
            time.sleep(0.05)
            gc.collect()
            print(data)
        callback = enqueue(slowly)
        serve_calls_with(worker.take_lock)
        for wait in (driver.cuStreamSynchronize, driver.cuStreamQuery, driver.cuMemFree, raising.event_destroy_v2):
            worker.start(*callback, 1)
            wait(0)
            print("returned")
    """
    assert python(prelude + code).stdout.split() == ["data", "returned"] * 4


def test_no_call_keeps_the_gil_from_a_log_callback(prelude):
    """Any call can fail, and then needs the log that another thread's callback has locked."""
    code = """
        def slowly(*arguments):
            time.sleep(0.05)
            gc.collect()
            print("logged")
        driver.cuDeviceGet(0)
        with stand_in.answering() as calls:
            driver.cuLogsRegisterCallback(slowly, None)
        serve_calls_with(worker.take_lock)
        worker.start(ctypes.c_void_p(calls[0]["callbackFunc"]), ctypes.c_void_p(calls[0]["userData"]), 1)
        driver.cuDeviceGet(99)
        print("returned")
    """
    assert python(prelude + code).stdout.split() == ["logged", "returned"]


@pytest.mark.parametrize("ending", ["", "sys.exit()", "raise KeyError"])
def test_callbacks_that_keep_firing_let_the_interpreter_exit(prelude, ending):
    code = f"""
        fired = threading.Event()
        worker.start(*enqueue(lambda data: fired.set() or time.sleep(0.005)), ctypes.c_long(-1))
        worker.wait_at_exit()
        fired.wait()
        {ending}
    """
    done = python(prelude + code, check=False, PYTHONMALLOC="debug")
    raised = ending.startswith("raise")
    assert (done.returncode, done.stderr.splitlines()[-1:]) == (raised, ["KeyError"] * raised)


def test_callbacks_still_run_for_exit_handlers_that_were_registered_earlier(prelude):
    code = """
        atexit.register(lambda: (worker.start(*callback, 1), worker.take_lock()))
        callback = enqueue(print)
    """
    assert python(prelude + code).stdout == "data\n"


def test_the_exiting_thread_still_gets_answers_from_its_own_callbacks(prelude):
    code = """
        enqueue(print)
        class Late:
            def __del__(self, ask=driver.cuOccupancyMaxPotentialBlockSize, write=os.write):
                write(1, b"%d" % ask(1, lambda threads: 2 * threads, 0, 0)[1])
        serve_calls_with(worker.ask_occupancy)
        sys.late = Late()
    """
    assert python(prelude + code).stdout == "64"


def test_a_forked_child_makes_calls_and_gets_callbacks(prelude):
    """The fork happens while a thread that the child will not have is inside a callback."""
    code = """
        inside, may_leave = threading.Event(), threading.Event()
        worker.start(*enqueue(lambda data: inside.set() or may_leave.wait()), 1)
        inside.wait()
        faulthandler.cancel_dump_traceback_later()
        if not os.fork():
            atexit._clear()  # as multiprocessing does
            from cuda.bindings import nvrtc
            assert driver.cuDeviceGetCount() == (0, 1) and nvrtc.nvrtcVersion()[:2] == (0, 13)
            function, data = enqueue(print)
            thread = threading.Thread(target=ctypes.CFUNCTYPE(None, ctypes.c_void_p)(function.value), args=[data])
            thread.start()
            thread.join()
            sys.exit(7)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
        may_leave.set()
    """
    assert python(prelude + code).stdout.split() == ["data", "7"]


@pytest.mark.parametrize(
    ("library", "launch"),
    [
        ("driver", driver.cuLaunchHostFunc),
        ("driver", raising_driver.launch_host_func),
        ("runtime", runtime.cudaLaunchHostFunc),
        ("runtime", raising_runtime.launch_host_func),
    ],
)
@pytest.mark.parametrize("exception", [ValueError, SystemExit, KeyboardInterrupt])
def test_a_captured_callback_that_raises_is_reported_at_every_replay(
    fake_driver, monkeypatch, library, launch, exception
):
    def fail(data):
        raise exception(data)

    def capture(call):
        if "CaptureInfo" in call.name:
            call.write(1, int(driver.CUstreamCaptureStatus.CU_STREAM_CAPTURE_STATUS_ACTIVE))
            call.write(3, 9)

    reported = []
    monkeypatch.setattr(sys, "unraisablehook", lambda event: reported.append((event.exc_type, event.exc_value.args)))
    with fake_driver.answering(capture), fake.load(library).answering(capture) as calls:
        launch(3, fail, [7])
    del fail
    for _ in range(3):
        run_on_another_thread(calls[0]["fn"], calls[0]["userData"])
    assert reported == [(exception, ([7],))] * 3


def test_a_callback_without_data_survives_a_call_of_its_own_kind(fake_driver):
    def ask(call):
        size = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_int)(call["blockSizeToDynamicSMemSize"])
        call.write("minGridSize", size(1))
        call.write("blockSize", size(2))

    def outer(threads):
        return 100 * threads + driver.cuOccupancyMaxPotentialBlockSize(1, lambda inner: inner + 4, 0, 0)[2]

    with fake_driver.answering(ask):
        assert driver.cuOccupancyMaxPotentialBlockSize(1, outer, 0, 0) == (0, 106, 206)

"""Scenarios in which 16 threads share something. Each runs in a process of its own, and asserts what it saw."""

import collections
import contextlib
import copy
import ctypes
import importlib
import struct
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import fake
from fake.build import SONAMES
from served import NONE_IN_13
from support import ok

THREADS, ROUNDS = 16, 400
MODULES = [
    *(f"cuda.bindings.{name}" for name in "driver nvrtc runtime nvml cufile nvjitlink nvvm nvfatbin utils".split()),
    *(f"cuda.bindings.{name}" for name in "_v2.driver _v2.nvrtc _v2.runtime".split()),
    *(f"cuda.bindings.cy{name}" for name in "driver runtime nvrtc nvvm nvjitlink".split()),
    "culean._launch",
]


def together(work):
    """The results of `work(number)`, which all threads start at once."""
    start = threading.Barrier(THREADS)

    def run(number):
        start.wait()
        return work(number)

    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(run, range(THREADS)))


def hammer(*actions):
    """Shares the threads out among the actions. Each is called over and over with a number from 1 to 16."""

    def work(number):
        for turn in range(ROUNDS):
            actions[number % len(actions)](1 + (number + turn) % THREADS)

    together(work)


def first_imports():
    import culean._switch

    # The other threads arrive while the first is still deciding which package serves.
    choose = culean._switch.choose
    culean._switch.choose = lambda: time.sleep(0.1) or choose()

    def work(number):
        time.sleep(number * 0.01)
        return {name: importlib.import_module(name) for name in MODULES[number:] + MODULES[:number]}

    first, *others = together(work)
    assert all(modules == first for modules in others)
    assert [name for name, module in first.items() if "/culean/site/" not in module.__file__] == ["culean._launch"]
    assert issubclass(first["cuda.bindings.runtime"].cudaStream_t, first["cuda.bindings.driver"].CUstream)


def first_calls():
    for library in SONAMES:
        fake.load(library)
    from cuda.bindings import _v2, cufile, driver, nvfatbin, nvjitlink, nvml, nvrtc, nvvm, runtime

    raising = {name: importlib.import_module(f"{_v2.__name__}.{name}") for name in ("driver", "nvrtc", "runtime")}
    arguments = (1, 2.0), (ctypes.c_int, ctypes.c_float)
    # A fake writes 1 through each pointer to a number.
    calls = [
        (lambda: driver.cuDeviceGetCount(), (0, 1)),
        (lambda: driver.cuLaunchKernel(1, 1, 1, 1, 1, 1, 1, 0, 0, kernelParams=arguments, extra=0), (0,)),
        (lambda: driver.cuLaunchHostFunc(0, print, None), (0,)),
        (lambda: runtime.cudaGetDeviceCount(), (0, 1)),
        (lambda: nvrtc.nvrtcVersion(), (0, 1, 1)),
        (lambda: raising["driver"].device_get_count(), 1),
        (lambda: raising["runtime"].get_device_count(), 1),
        (lambda: raising["nvrtc"].version(), (1, 1)),
        (lambda: nvml.device_get_count_v2(), 1),
        (lambda: nvml.FieldValue(3).field_id.tolist(), [0, 0, 0]),
        (lambda: cufile.get_version(), 1),
        (lambda: nvjitlink.version(), (1, 1)),
        (lambda: nvvm.version(), (1, 1)),
        (lambda: nvfatbin.version(), (1, 1)),
    ]
    for call, expected in calls:
        assert together(lambda _, call=call: call()) == [expected] * THREADS


def results_are_not_shared():
    """With the GIL the engine refills result tuples and structs that nobody holds."""
    from cuda.bindings import driver

    def answer(call):
        call.write(0, call[2] if call.name == "cuDeviceGetAttribute" else bytes([call[1]]) * 16)

    def ask(number):
        first, second = driver.cuDeviceGetAttribute(1, number), driver.cuDeviceGetUuid(number)
        assert (first[1], bytes(second[1])) == (number, bytes([number]) * 16)

    with fake.load("driver").answering(answer):
        hammer(ask)


def _share(create, change, use):
    """Threads change, copy and use one struct, which is now and then replaced by one that has no pointer yet."""
    shared, outcomes = [create()], collections.deque()

    def renew(number):
        if number == 1:
            shared[0] = create()

    def attempt(given):
        try:
            use(given)
            outcomes.append("called")
        except ValueError as error:
            outcomes.append(str(error))

    def write(number):
        renew(number)
        change(shared[0], number)

    hammer(write, lambda _: attempt(shared[0]), write, lambda _: attempt(copy.copy(shared[0])))
    assert "called" in outcomes
    assert [text for text in outcomes if text != "called" and "expected" not in text] == []


def list_member():
    from cuda.bindings import driver

    size = driver.sizeof(driver.CUlaunchAttribute)

    def change(config, number):
        config.attrs = [driver.CUlaunchAttribute(id=number)] * number
        config.numAttrs = number
        assert len({int(item.id) for item in config.attrs}) == 1

    def launch(call):
        time.sleep(0)
        first, count = struct.unpack_from("7IPPI", call.read(0))[-2:]
        ids = {ctypes.c_int.from_address(first + i * size).value for i in range(count)}
        assert len(ids) <= 1
        assert all(count <= length <= THREADS for length in ids)

    with fake.load("driver").answering(launch):
        _share(driver.CUlaunchConfig, change, lambda config: ok(driver.cuLaunchKernelEx(config, 1, None, None)))


def pointer_member():
    from cuda.bindings._v2 import driver

    stand_in = fake.load("driver")
    host, width = (stand_in.numbers[f"offsetof(struct CUDA_MEMCPY2D_st, {n})"] for n in ("srcHost", "WidthInBytes"))

    def change(request, number):
        request.src_host = bytearray([number]) * (64 * number)
        request.width_in_bytes = 64 * number

    def transfer(call):
        time.sleep(0)
        address, size = (struct.unpack_from("P", call.read(0), offset)[0] for offset in (host, width))
        values = set(ctypes.string_at(address, size) if address else b"")
        assert len(values) <= 1
        assert all(size <= 64 * value <= 64 * THREADS for value in values)

    with stand_in.answering(transfer):
        _share(lambda: driver.MemCpy2d_v2(src_memory_type=1, height=1), change, driver.memcpy_2d_v2)


def nested_and_written():
    """cuGraphAddNode writes to its struct, whose union holds the kernel's arguments."""
    from cuda.bindings import driver

    stand_in = fake.load("driver")
    offset = stand_in.numbers["offsetof(struct CUgraphNodeParams_st, kernel)"]
    offset += stand_in.numbers["offsetof(struct CUDA_KERNEL_NODE_PARAMS_v3_st, kernelParams)"]

    def change(params, number):
        inner = driver.CUDA_KERNEL_NODE_PARAMS_v3(kernelParams=((number,) * 40, (ctypes.c_long,) * 40))
        if number % 2:
            params.kernel = inner
        else:
            params.kernel.kernelParams = (number,) * 40, (ctypes.c_long,) * 40

    def add(call):
        (pointers,) = struct.unpack_from("P", call.read("nodeParams"), offset)
        time.sleep(0)
        if pointers:
            (value,) = {item[0] for item in (ctypes.POINTER(ctypes.c_long) * 40).from_address(pointers)}
            assert 1 <= value <= THREADS

    with stand_in.answering(add):
        _share(
            driver.CUgraphNodeParams, change, lambda params: ok(driver.cuGraphAddNode(1, [], *NONE_IN_13, 0, params))
        )


def text_member():
    from cuda.bindings import nvml

    limits = nvml.SetMemoryLimits_v1(name_space="é")

    def write(number):
        for _ in range(10):
            limits.name_space = chr(0xE0 + number) * 5000

    def read(_):
        for _ in range(10):
            text = limits.name_space
            assert text == text[0] * len(text)

    hammer(write, read)


def callback_members():
    """A Python callable and a C function take their data in different forms, so the two must change as one."""
    from cuda.bindings import driver

    seen, host_function = collections.deque(), ctypes.CFUNCTYPE(None, ctypes.c_void_p)
    in_c = host_function(seen.append)
    params = driver.CUDA_HOST_NODE_PARAMS(fn=in_c, userData=7)

    def set_functions(_):
        for function in (in_c, seen.append) * 10:
            params.fn = function

    def set_data(_):
        for _ in range(20):
            params.userData = 7

    def run_node(call):
        if call.name == "cuGraphAddHostNode":
            function, data = struct.unpack("PP", call.read("nodeParams"))
            host_function(function)(data)

    with fake.load("driver").answering(run_node):
        hammer(set_functions, set_data, set_functions, lambda _: ok(driver.cuGraphAddHostNode(1, [], 0, params)))
    assert list(seen) == [7] * (ROUNDS * THREADS // 4)


def changing_list():
    from cuda.bindings import driver

    nodes = [1] * 20

    def change(number):
        nodes[:] = [(int, driver.CUgraphNode)[number % 2](number) for _ in range(20 * number)]

    def add(call):
        assert len(set(call.numbers("dependencies", call["numDependencies"]))) == 1

    with fake.load("driver").answering(add):
        hammer(change, lambda _: ok(driver.cuGraphAddEmptyNode(1, nodes, 20)))


def one_kernel():
    import launch_support

    with launch_support.modelled(fake.load("driver")) as model:
        kernel = model.kernel("u64, *f32")
        kinds = launch_support.Exchange, launch_support.Interface, launch_support.Capsule

        def work(number):
            for turn in range(30):
                array = kinds[turn % 3](address=launch_support.ADDRESS + 256 * number)
                kernel(number + 1, 1, number, array, stream=100 + number, shared=10_000 * number)

        together(work)
    seen = collections.Counter((item.shape[0], item.stream, item.shared, *item.numbers) for item in model.launches)
    address = launch_support.ADDRESS
    assert seen == {(n + 1, 100 + n, 10_000 * n, n, address + 256 * n): 30 for n in range(THREADS)}


def one_destroy_wins():
    from cuda.bindings import nvvm

    def destroy(program):
        try:
            nvvm.destroy_program(program)
        except ValueError:
            return 0
        return 1

    for program in [nvvm.create_program() for _ in range(20)]:
        assert sum(together(lambda _, program=program: destroy(program))) == 1


def shared_batch():
    """Threads that fight over one are refused, and each step that gets through is whole."""
    import batch_support
    import culean
    import launch_support

    def step(number):
        n.value = number
        with contextlib.suppress(RuntimeError), batch:
            for at in range(3):
                kernel(1, 1, at, n, stream=batch)

    def attempt(action):
        with contextlib.suppress(RuntimeError):
            action()

    with launch_support.modelled(fake.load("driver"), batch_support.Graphs) as model:
        kernel, batch, n = model.program_kernel("u64, u64"), culean.Batch(), culean.Slot(1)
        hammer(step, step, lambda _: attempt(batch.replay), lambda number: number > 1 or attempt(batch.clear))
        step(1)
        batch.clear()
    assert [launch.numbers[0] for launch in model.launches] == [0, 1, 2] * max(1, len(model.launches) // 3)
    assert not model.graphs

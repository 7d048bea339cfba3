"""A Program's Kernels on the fake driver: their copies, and the context that each launch runs in."""

import copy
import gc
import pickle

import culean
import pytest
from launch_support import (
    ADDRESS,
    CONTEXT,
    DEVICE,
    FUNCTION,
    PRIMARY,
    Capsule,
    Exchange,
    Interface,
    current_streams,
    modelled,
)
from support import live_blocks, python

SOURCE = '__device__ int n; extern "C" __global__ void work(int *x) { *x = ++n; }'
COPIERS = [copy.deepcopy, *(lambda item, n=n: pickle.loads(pickle.dumps(item, n)) for n in (0, 5))]


@pytest.fixture
def model(fake_driver):
    current_streams.clear()
    with modelled(fake_driver) as created:
        created.sizes = [8]
        yield created
        gc.collect()


@pytest.mark.parametrize("copier", COPIERS)
def test_copies_load_at_their_first_launch_and_kernels_of_one_program_stay_together(model, copier):
    source = SOURCE.replace("*x)", "*x, double3)")
    program, model.sizes = culean.compile(source, keep=False), [8, 24]
    held = [program.kernel("work", "x: *i32, struct"), program.kernel("work", "u64, struct"), program]
    model.calls.clear()
    first, second, twin = copier(held)
    assert (twin.cubin, twin.log, repr(first)) == (program.cubin, program.log, "<Kernel work(x: *i32, struct)>")
    assert not model.calls
    del held, program
    assert not model.loaded
    first(1, 1, 64, bytes(range(24)))
    second(1, 1, 7, bytes(24))
    twin.kernel("work", "u64, struct")
    assert (len(model.loaded), model.launches[0].arguments[1]) == (1, bytes(range(24)))
    with pytest.raises(ValueError, match="24"):
        first(1, 1, 64, bytes(23))
    del first, second, twin
    gc.collect()
    assert not model.loaded


@pytest.mark.parametrize("copier", COPIERS)
def test_a_program_that_holds_its_kernel_is_copied_with_it(model, copier):
    program = culean.compile(SOURCE)
    program.work = program.kernel("work", "*i32")
    for twin in (copier(program).work, copier(program.work)):
        assert (twin.function, twin.device) == (FUNCTION, DEVICE)
    assert len(model.loaded) == 3


def test_a_kernel_made_from_a_handle_copies_as_itself_and_does_not_pickle(model):
    kernel = model.kernel("")
    assert copy.copy(kernel) is copy.deepcopy(kernel) is kernel
    with pytest.raises(TypeError, match="Take it from a Program"):
        pickle.dumps(kernel)


def test_a_pickled_kernel_launches_in_a_process_that_has_no_context(model):
    data = pickle.dumps(culean.compile(SOURCE).kernel("work", "*i32"))
    code = f"""
        import fake, launch_support, pickle
        kernel = pickle.loads({data!r})
        with launch_support.modelled(fake.load("driver")) as model:
            model.sizes, model.stack[0] = [8], 0
            for _ in range(3):
                kernel(1, 1, launch_support.Exchange("i4"))
            print(list(model.loaded.values()), model.launches[0].context, dict(model.retained), model.stack)
    """
    assert python(code).stdout == f"[b'\\x7fELF'] {PRIMARY + DEVICE} {{{DEVICE}: 1}} [0]\n"


def test_copying_leaks_nothing(model):
    kernel = model.program_kernel("a: f32, *f32", 4, 8)

    def blocks_after(count):
        for _ in range(count):
            assert all(copier(kernel).name == "work" for copier in COPIERS)
        return live_blocks()

    before = blocks_after(10)
    assert blocks_after(1000) - before < 500


@pytest.mark.parametrize(
    ("current", "argument", "memory", "expected"),
    [
        (CONTEXT + 1, None, None, CONTEXT + 1),
        (PRIMARY + 3, ADDRESS, None, PRIMARY + 3),
        (CONTEXT + 1, Exchange(), None, CONTEXT + 1),
        (CONTEXT, Exchange(device=(2, 3)), (3, 0), PRIMARY + 3),
        (CONTEXT, Capsule(device=(2, 3)), (3, 0), PRIMARY + 3),
        (CONTEXT, Interface(), (40, 0), PRIMARY + 40),
        (0, Exchange(), (DEVICE, CONTEXT + 2), CONTEXT + 2),
        (0, ADDRESS, (DEVICE, CONTEXT + 2), CONTEXT + 2),
        (0, ADDRESS, (3, 0), PRIMARY + 3),
        (0, None, None, PRIMARY + DEVICE),
    ],
)
def test_it_runs_where_its_arrays_are_or_else_where_the_thread_is(model, current, argument, memory, expected):
    kernel = model.program_kernel("*f32")
    model.stack[0], current_streams["exchange", 3] = current, 0
    if memory:
        model.memory, model.memory_context = (2, 0, memory[0]), memory[1]
    kernel(1, 1, argument)
    assert ([launch.context for launch in model.launches], model.stack) == ([expected], [current])


def test_it_runs_in_the_context_of_its_stream_if_that_is_on_its_arrays_device(model):
    kernel, model.stream_contexts[80] = model.program_kernel("*f32"), PRIMARY + 3
    kernel(1, 1, Exchange(device=(2, 3)), stream=80)
    with pytest.raises(ValueError, match="the arrays are on device 1, but the stream is on device 3"):
        kernel(1, 1, Exchange(), stream=80)
    with pytest.raises(ValueError, match="the stream is on device 3"):
        kernel(1, 1, Interface(stream=80))
    assert [launch.context for launch in model.launches] == [PRIMARY + 3]


@pytest.mark.parametrize(("stream", "questions"), [(80, []), (0, ["cuCtxGetDevice"])])
def test_only_a_default_stream_of_a_library_costs_a_question(model, stream, questions):
    current_streams["exchange"] = stream
    model.program_kernel("*f32")(1, 1, Exchange())
    assert [call.name for call in model.calls] == [*questions, "cuLaunchKernelEx"]


def test_its_arrays_must_share_a_device(model):
    with pytest.raises(ValueError, match=r"argument 2 .* on device 3, where those before it are, got one on device 1"):
        model.program_kernel("*f32, *f32")(1, 1, Exchange(device=(2, 3)), Exchange())


def test_its_device_is_the_threads_or_else_the_one_that_it_was_made_on(model):
    kernel = model.program_kernel("")
    model.stack[0] = PRIMARY + 3
    assert kernel.device == 3
    model.stack[0] = 0
    assert (kernel.device, copy.deepcopy(kernel).device, kernel.function) == (DEVICE, DEVICE, FUNCTION)


def test_limits_are_raised_once_on_each_device(model):
    kernel = model.program_kernel("")
    kernel(1, 1, shared=100)
    assert not model.kernel_attributes
    for model.stack[0] in (PRIMARY + 2, PRIMARY + 3):
        kernel(16, 1, shared=100_000, cluster=16)
    assert model.kernel_attributes == {(n, key): value for n in (2, 3) for key, value in ((8, 231424), (14, 1))}
    model.calls.clear()
    kernel(16, 1, shared=200_000, cluster=16)
    assert [call.name for call in model.calls] == ["cuCtxGetDevice", "cuLaunchKernelEx"]

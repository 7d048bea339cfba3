"""Batch on a model of the driver: what goes out, when as a graph, and what is kept alive."""

import copy
import gc
import pickle
import struct
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import culean
import pytest
from batch_support import PTX, Graphs, HostWorld, random_steps
from culean import Batch, Slot
from launch_support import (
    ADDRESS,
    CONTEXT,
    DEVICE,
    LEGACY,
    PRIMARY,
    Capsule,
    Cupy,
    Exchange,
    Interface,
    Torch,
    current_streams,
    install_libraries,
    modelled,
)
from support import python

SET, BUILD, LAUNCH = "cuGraphExecKernelNodeSetParams", "cuGraphInstantiateWithFlags", "cuGraphLaunch"


@pytest.fixture
def model(fake_driver, monkeypatch):
    install_libraries(monkeypatch)
    with modelled(fake_driver, Graphs) as model:
        yield model
        gc.collect()
        assert (model.graphs, model.executables, model.mode) == ({}, {}, 0)


@pytest.fixture
def batch(model):
    yield (batch := Batch())
    batch.clear()


@pytest.fixture
def kernel(model):
    return model.program_kernel("x: *f32[n], n: i32", 8, 4)


def step(batch, kernel, x=ADDRESS, counts=(1, 2, 3), grid=1, block=1, **options):
    with batch:
        for n in counts:
            kernel(grid, block, x, n, stream=batch, **options)


def numbers(model):
    found = [launch.numbers[-1] for launch in model.launches]
    model.launches.clear()
    return found


@pytest.mark.parametrize("stream", [None, 5])
@pytest.mark.parametrize("seed", range(3))
def test_random_steps_give_what_plain_launches_give(model, seed, stream):
    expected = random_steps(HostWorld(model), seed, 150)
    assert random_steps(HostWorld(model), seed, 150, Batch(stream)) == expected
    assert (model.count(LAUNCH) > 40, model.count(SET) > 200, len(set(expected)) > 2) == (True, True, True)


# ---- Graphs ----


def test_a_sequence_that_comes_again_is_a_graph_of_which_only_changes_are_set(model, batch, kernel):
    with batch:
        kernel(1, 1, ADDRESS, 9, stream=batch)
        assert model.launches == []
    for counts, expected in (
        ((1, 2, 3), (0, 0, 0)),
        ((1, 2, 3), (1, 0, 1)),
        ((1, 7, 3), (1, 1, 2)),
        ((1, 7, 3), (1, 1, 3)),
    ):
        step(batch, kernel, counts=counts)
        assert tuple(map(model.count, (BUILD, SET, LAUNCH))) == expected
    assert numbers(model) == [9, 1, 2, 3, 1, 2, 3, 1, 7, 3, 1, 7, 3]


def test_a_replay_sets_the_nodes_whose_slots_have_changed(model, batch, kernel):
    n, grid = Slot(1), Slot(2)
    with batch:
        kernel(1, 1, ADDRESS, n, stream=batch)
        n.value = 2  # a launch takes the value at its own line
        kernel([1, grid], 1, ADDRESS, n, stream=batch)
        kernel(1, 1, ADDRESS, 3, stream=batch)
    batch.replay()
    grid.value = 5
    batch.replay()
    assert (model.count(SET), model.launches[-2].shape[:2]) == (1, [1, 5])
    grid.value, n.value = 0, 4
    batch.replay()
    assert numbers(model) == [1, 2, 3, 2, 2, 3, 2, 2, 3, 4, 3]


@pytest.mark.parametrize(
    "options",
    [{"shared": 100_000}, {"cluster": 16}, {"cooperative": True}, {"programmatic": True}, {"shared": Slot(64)}],
    ids=str,
)
def test_each_option_reaches_the_graph(model, batch, kernel, options):
    for _ in range(2):
        step(batch, kernel, grid=16, **options)
    assert (model.count(LAUNCH), model.launches[-2:]) == (1, model.launches[1:3])
    kernel(16, 1, ADDRESS, 3, **options)
    assert model.launches[-1] == model.launches[-2]


def test_limits_are_raised_for_a_slot_too(model, batch, kernel):
    step(batch, kernel, shared=(shared := Slot(0)), cluster=(cluster := Slot(None)))
    batch.replay()
    shared.value, cluster.value = 100_000, (4, 4)
    batch.replay()
    assert model.kernel_attributes == {(DEVICE, 8): 232448 - 1024, (DEVICE, 14): 1}
    assert (model.launches[-1].shared, model.launches[-1].attributes) == (100_000, {4: (4, 4, 1)})


def test_a_cooperative_launch_of_another_size_is_checked_as_a_plain_one(model, batch, kernel):
    for grid in 1, 1, 2:
        step(batch, kernel, grid=grid, cooperative=True)
    assert tuple(map(model.count, (SET, LAUNCH, "cuLaunchKernelEx"))) == (0, 1, 6)


def test_more_sequences_than_fit_do_not_evict_each_other_but_a_new_habit_does(model, batch):
    model.sizes = []
    kernels = [culean.load(PTX).kernel(name, "") for name in ("work", "work1")]

    def run(number):
        with batch:
            for bit in range(7):
                kernels[number >> bit & 1](1, 1, stream=batch)
        assert [launch.kernel for launch in model.launches[-7:]] == [number >> bit & 1 for bit in range(7)]

    for turn in range(12 * 80):
        run(turn % 80)
    assert (model.count(BUILD), len(model.executables)) == (64, 64)
    for _ in range(8):
        run(127)
    assert (model.count(BUILD), len(model.executables)) == (65, 64)


@pytest.mark.parametrize("function", ["cuGraphCreate", "cuGraphAddKernelNode", BUILD, SET, LAUNCH])
def test_plain_launches_stand_in_for_a_graph_that_the_driver_refuses(model, batch, kernel, function):
    model.failing[function] = 801
    for n in range(12):
        step(batch, kernel, counts=(n, n, n))
    assert (numbers(model), model.count(function)) == (sorted([*range(12)] * 3), 3)


def test_a_launch_that_the_driver_refuses_is_named(model, batch, kernel):
    def run(last):
        with batch:
            for block in 1, 1, last:
                kernel(1, block, ADDRESS, 0, stream=batch)

    run(1), run(1)
    for _ in range(2):
        with pytest.raises(culean.CudaError, match=r"launch 3, work\(\): block: .*2048"):
            run(2048)
    run(1), run(1)
    assert (len(model.launches), model.count(LAUNCH)) == (16, 2)


# ---- Checks ----


def test_a_bad_argument_raises_at_its_line_and_an_exception_submits_nothing(model, batch, kernel):
    with batch:
        kernel(1, 1, Torch(), 1, stream=batch)
        with pytest.raises(ValueError, match=r"^work\(\): argument 1 .*at least 5 elements, got 4"):
            kernel(1, 1, Torch(), Slot(5), stream=batch)
        with pytest.raises(TypeError, match="cooperative: expected a bool, got a Slot"):
            kernel(1, 1, Torch(), 1, stream=batch, cooperative=Slot(True))
        with pytest.raises(ValueError, match=r"on device 1.*got one on device 0"):
            kernel(1, 1, Torch(device=(2, 0)), 1, stream=batch)
        kernel(1, 1, Torch(), 2, stream=batch)
    with pytest.raises(TypeError, match="argument 2"):
        step(batch, kernel, counts=(3, "4"))
    with pytest.raises(RuntimeError, match="nothing to replay"):
        batch.replay()
    assert numbers(model) == [1, 2]


@pytest.mark.parametrize(
    ("x", "n", "error", "words"),
    [
        (Torch(shape=(2,)), 3, ValueError, "at least 3"),
        (Torch("int8"), 1, TypeError, "of i8"),
        (0, 1.5, TypeError, "n: i32"),
    ],
)
def test_a_replay_checks_its_slots_until_they_are_right(model, batch, kernel, x, n, error, words):
    step(batch, kernel, array := Slot(Torch()), (1, count := Slot(2), 1))
    batch.replay()
    array.value, count.value = x, n
    for _ in range(2):
        with pytest.raises(error, match=rf"^replay\(\): launch \d, work\(\): .*{words}"):
            batch.replay()
    array.value, count.value = Torch(address=ADDRESS + 64), 4
    batch.replay()
    assert [launch.numbers for launch in model.launches[6:]] == [[ADDRESS + 64, n] for n in (1, 4, 1)]


def test_a_tensor_whose_memory_is_replaced_is_read_again(model, batch, kernel):
    with batch:
        kernel(1, 1, x := Torch(), 4, stream=batch)
        x.__init__(address=ADDRESS + 64)
    x.__init__(shape=(2,), stored=8)
    for _ in range(2):
        with pytest.raises(ValueError, match="at least 4"):
            batch.replay()
    assert [launch.numbers[0] for launch in model.launches] == [ADDRESS + 64]


def test_each_submission_raises_the_version_of_what_it_writes(model, batch):
    kernel, read, written, skipped = model.program_kernel("const *f32, *f32"), Torch(), Torch(), Torch()
    with batch:
        kernel(1, 1, read, slot := Slot(written), stream=batch)
        kernel(0, 1, read, skipped, stream=batch)
    batch.replay()
    slot.value = other = Torch()
    batch.replay()
    assert [tensor._version for tensor in (read, written, skipped, other)] == [0, 2, 0, 1]


def test_its_calls_belong_in_their_places(model, batch, kernel):
    class Reentrant:
        def __index__(self):
            return kernel(1, 1, 0, 0, stream=batch)

    for call in (
        lambda: kernel(1, 1, 0, 0, stream=batch),
        lambda: batch.fill(Torch(), 0),
        lambda: batch.__exit__(*[None] * 3),
    ):
        with pytest.raises(RuntimeError, match="not collecting"):
            call()
    with batch, ThreadPoolExecutor() as pool:
        for call in batch.__enter__, batch.replay, batch.clear:
            with pytest.raises(RuntimeError, match="already collecting"):
                call()
        for call in (
            lambda: kernel(1, 1, 0, Reentrant(), stream=batch),
            pool.submit(kernel, 1, 1, 0, 0, stream=batch).result,
        ):
            with pytest.raises(RuntimeError, match="in use"):
                call()
        with pytest.raises(TypeError, match="shared"):
            kernel(1, 1, 0, 0, shared=batch)
    batch.replay()
    assert model.launches == []


# ---- Streams and contexts ----


@pytest.mark.parametrize(
    ("x", "library"), [(Torch(), "torch"), (Cupy(), "cupy"), (Exchange(), "exchange"), (0, "cupy")]
)
def test_each_submission_asks_for_the_stream(model, batch, kernel, x, library):
    with batch:
        for _ in range(3):
            kernel(1, 1, x, 0, stream=batch)
        current_streams[library] = 7
    current_streams[library] = 8
    batch.replay()
    assert model.work == ["launch on 7"] * 3 + ["launch on 8"] * 3


def test_it_is_ordered_once_with_the_other_arrays_streams(model, batch, kernel):
    current_streams.update(torch=7, cupy=8)
    with batch:
        for x in Torch(), Cupy(), Interface(stream=9), Cupy():
            kernel(1, 1, x, 0, stream=batch)
    batch.replay()
    once = ["7 waits for 8", "7 waits for 9", *["launch on 7"] * 4, "8 waits for 7", "9 waits for 7"]
    assert model.work == once * 2


def test_an_array_that_names_no_stream_is_told_each_one_and_waited_for(model, batch, kernel):
    step(batch, kernel, x := Capsule())
    current_streams["torch"] = 7
    batch.replay()
    assert (x.told, model.work[3], model.work[-1]) == (7, f"the host waits for {LEGACY}", "the host waits for 7")
    assert [launch.numbers[0] for launch in model.launches] == [ADDRESS] * 6


def test_under_capture_its_launches_are_plain(model, batch, kernel):
    step(batch, kernel, Torch(), (1, n := Slot(2), 3))
    batch.replay()
    current_streams["torch"], n.value = 7, 4
    model.capturing.add(7)
    batch.replay()
    model.capturing.clear()
    batch.replay()
    assert (numbers(model)[6:], model.count(LAUNCH)) == ([1, 4, 3] * 2, 2)


def test_a_thread_with_no_context_gets_that_of_the_arrays(model, batch, kernel):
    for _ in range(2):
        (thread := threading.Thread(target=step, args=(batch, kernel, Torch()))).start()
        thread.join()
    assert ([launch.context for launch in model.launches], model.count(LAUNCH)) == ([PRIMARY + DEVICE] * 6, 1)


def test_kernels_that_are_bound_to_two_contexts_are_refused(model, batch):
    first = model.kernel("")
    model.stack[-1] = PRIMARY
    second = model.kernel("")
    with batch:
        first(1, 1, stream=batch)
        with pytest.raises(ValueError, match="another context"):
            second(1, 1, stream=batch)
    assert [launch.context for launch in model.launches] == [CONTEXT]


def test_a_graph_from_before_a_reset_is_never_touched(model, batch, kernel):
    for _ in range(2):
        step(batch, kernel)
    model.resets += 1
    model.graphs.clear()
    model.executables.clear()
    for _ in range(5):
        batch.replay()
    assert (numbers(model), model.count(BUILD), model.count(LAUNCH)) == ([1, 2, 3] * 7, 2, 3)


# ---- Lifetimes ----


def test_arrays_live_until_it_collects_again(model, batch, kernel):
    step(batch, kernel, x := Torch())
    x = weakref.ref(x)
    assert x()
    with batch:
        assert not x()


def test_on_a_given_stream_they_live_until_the_submission_has_ended(model, kernel):
    batch, arrays = Batch(5), []
    model.running.add(5)
    for turn in range(4):
        model.running -= {5} if turn == 3 else set()
        assert all(array() for array in arrays)
        step(batch, kernel, x := Torch())
        arrays.append(weakref.ref(x))
    del x
    assert [bool(array()) for array in arrays] == [False, False, False, True]
    del batch
    assert (model.work, arrays[-1]()) == (["launch on 5"] * 12 + ["the host waits for 5"], None)


def test_a_cycle_through_it_is_collected(model, kernel):
    x, slot = Torch(), Slot()
    x.batch, slot.value, x.slot = Batch(5), x, slot
    for _ in range(2):
        step(x.batch, kernel, slot)
    x, slot = weakref.ref(x), None
    gc.collect()
    assert (x(), model.executables) == (None, {})


def test_steps_leave_no_reference_behind(model, kernel):
    x, slot = Torch(), Slot(1)
    counts = list(map(sys.getrefcount, (x, slot, kernel)))
    for batch in Batch(), Batch(5):
        for _ in range(3):
            step(batch, kernel, x, (slot, 2, 3), (slot, 1), shared=slot)
            batch.replay()
        with pytest.raises(TypeError):
            step(batch, kernel, x, (slot, None), (slot, 1))
        batch.clear()
    gc.collect()
    assert list(map(sys.getrefcount, (x, slot, kernel))) == counts


def test_a_copy_starts_empty_and_a_slots_has_its_value(model, batch, kernel):
    step(batch, kernel)
    for twin in copy.copy(batch), copy.deepcopy(batch), pickle.loads(pickle.dumps(batch)):
        with pytest.raises(RuntimeError, match="nothing to replay"):
            twin.replay()
    with pytest.raises(TypeError, match="its stream"):
        pickle.dumps(Batch(5))
    assert (copy.deepcopy(Batch(5)).stream, repr(pickle.loads(pickle.dumps(Slot[list]([1]))))) == (5, "Slot([1])")
    with pytest.raises(TypeError, match="cannot hold a Slot"):
        Slot(Slot())
    with pytest.raises(AttributeError):
        del Slot().value


# ---- Fills and copies ----


@pytest.mark.parametrize("kind", [Torch, Cupy, Interface])
@pytest.mark.parametrize(
    ("dtype", "value", "form"),
    [("f4", 1.5, "f"), ("f2", -2, "e"), ("i1", -3, "b"), ("u8", 2**63, "Q"), ("?", True, "?")],
)
def test_a_fill_has_its_arrays_type_and_size(model, batch, kind, dtype, value, form):
    model.sizes, size = [8] * 5, struct.calcsize(form)
    with batch:
        batch.fill(kind(dtype, (10, 1000)), value=value)
        batch.fill(kind(dtype, (0,)), value)
    (launch,) = model.launches
    assert (launch.numbers[:3], launch.shape[0]) == ([ADDRESS, 0, 10_000 * size], -(-10_000 * size // 4096))
    assert b"".join(launch.arguments[3:]) == struct.pack(form, value) * (16 // size)


def test_a_replayed_fill_follows_its_slots(model, batch):
    model.sizes, x, value = [8] * 5, Slot(Torch(shape=(0,))), Slot(1)
    with batch:
        batch.fill(x, value)
    x.value, value.value = Torch("i2", (3,)), 2
    batch.replay()
    assert [launch.numbers[2:] for launch in model.launches] == [[6, *[0x0002_0002_0002_0002] * 2]]


@pytest.mark.parametrize(
    ("method", "to", "source", "error", "words"),
    [
        ("fill", ADDRESS, 0, TypeError, "whose size can be checked"),
        ("fill", Torch("u1"), 256, OverflowError, "value"),
        ("fill", Torch("u1", element=(10, 8, 1)), 1, ValueError, "only with the int 0"),
        ("fill", Torch("u1", (3,), element=(17, 4, 1)), 0, ValueError, "inside a byte"),
        ("fill", Torch(strides=(2,)), 0, ValueError, "contiguous"),
        ("copy", Torch(), None, TypeError, "source: expected an array"),
        ("copy", Torch(), Cupy("i4"), TypeError, "of f32, but the source one of i32"),
        ("copy", Torch(), Torch(shape=(5,)), ValueError, "16 bytes, but the source has 20"),
        ("copy", Torch(), Torch(address=ADDRESS + 12), ValueError, "overlap"),
    ],
)
def test_a_fill_or_a_copy_is_checked(model, batch, method, to, source, error, words):
    with batch, pytest.raises(error, match=rf"^{method}\(\): .*{words}"):
        getattr(batch, method)(to, source)
    assert model.launches == []


def test_their_kernel_assembles():
    from culean import _moves

    assert b"culean_move" in culean.compile("", arch="sm_90", link=[_moves.PTX.encode() + b"\0"]).cubin


def test_the_trace_tells_how_it_went_out():
    code = """
        import culean, fake, batch_support, launch_support
        with launch_support.modelled(fake.load("driver"), batch_support.Graphs) as model:
            kernel, batch, x = model.program_kernel("*f32"), culean.Batch(), culean.Slot(launch_support.Exchange())
            with batch:
                for _ in range(3):
                    kernel(1, 1, x, stream=batch)
            batch.replay()
            batch.clear()
    """
    log = python(code, CULEAN_TRACE="1").stderr
    assert "work(1, 1, <Slot f32[4] at 0x7f0000001000>, stream=<Batch>) -> None" in log
    assert "Batch.__exit__() on stream 0x1 as plain launches -> None" in log
    assert "Batch.replay() on stream 0x1 as a graph of 3 nodes, 3 of them set -> None" in log

"""The rules for torch, against a real one where it is installed. The fake driver calls its CPU tensors page-locked."""

import importlib.util

import pytest
from support import python

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")

# In a process of its own, since the other tests put a stand-in in torch's place.
PRELUDE = """
import batch_support, fake, launch_support, pytest, torch
from torch._subclasses.fake_tensor import FakeTensorMode
with launch_support.modelled(fake.load("driver"), batch_support.Graphs) as model:
    model.memory, model.cuGetProcAddress = (1, 0, 0), lambda call: 500  # torch's own runtime finds no driver
    read, write = model.kernel("const strided *void"), model.kernel("strided *void")
    def refused(tensor, words, kernel=read):
        pytest.raises(ValueError, kernel, 1, 1, tensor).match(words)
    def accepted(tensor, kernel=read):
        kernel(1, 1, tensor, stream=80)
        return model.launches[-1].numbers[0]
    x = torch.ones(100)
"""


def run(code):
    assert python(f"{PRELUDE}{code}\n    print('done')").stdout == "done\n"


def test_tensors_whose_memory_does_not_hold_their_values_are_refused():
    run("""
    with FakeTensorMode():  # the first tensor that Kernel sees, under a mode
        refused(torch.empty(100, device="cuda").as_strided((4,), (1,), 4), "no memory")
    z = torch.complex(x, x).conj()
    refused(z, "resolve_conj")
    for view in (z.imag, z.imag[:, None], z[0].imag, torch._neg_view(x), torch._neg_view(x.int())):
        refused(view, "resolve_neg")
    for tensor in (x.to("meta")[4:], x.to_sparse(), torch._efficientzerotensor(9)[2:]):
        refused(tensor, "no memory")
    torch.vmap(lambda row: refused(row, "no memory") or row)(x.view(10, 10))
    view = x[4:8]
    x.untyped_storage().resize_(32)
    assert accepted(view) == view.data_ptr()
    x.untyped_storage().resize_(31)
    refused(view, "shrunk to 31")
    x.untyped_storage().resize_(0)
    refused(view, "no memory")
    accepted(torch.empty(0))
    """)


FIRST_LAUNCHES = [
    "with torch.inference_mode(): launch(torch.ones(1))",
    "with FakeTensorMode(), torch.device('meta'): launch(x)",
    "torch.func.grad(lambda y: launch(x) or y.sum())(torch.ones(1))",
    "torch.compile(lambda y: launch(y + 1), backend='aot_eager')(x)",
]


@pytest.mark.parametrize("first", FIRST_LAUNCHES)
def test_ordinary_tensors_are_asked_nothing_wherever_the_first_launch_was(first):
    run(f"""
    import culean._torch, functools
    culean._torch.check = culean._torch.raise_version = None
    launch = functools.partial(write, 0, 1, stream=80)
    {first}
    for tensor in (x, x[3::2], x[0], x.expand(3, 100), x.view(10, 10).T, x.bool(), torch.nn.Parameter(x)):
        version = tensor._version
        assert (accepted(tensor, write), tensor._version) == (tensor.data_ptr(), version + 1)
    """)


@pytest.mark.parametrize("prelude", ["pass", "import culean._torch; culean._torch.sample = lambda: None"])
def test_autograd_sees_a_write(prelude):
    run(f"""
    {prelude}
    loss = (torch.ones(100, requires_grad=True) * x).sum()
    accepted(x)
    loss.backward(retain_graph=True)
    accepted(x[4:], write)
    pytest.raises(RuntimeError, loss.backward).match("modified by an inplace operation")
    with torch.inference_mode():
        unversioned = torch.ones(4)
    accepted(unversioned, write)
    """)


def test_a_read_only_wrapper_needs_a_const_pointer():
    run("""
    if wrap := getattr(torch.utils.dlpack, "ReadOnlyTensorWrapper", None):  # torch 2.11 has none
        assert accepted(wrap(x)) == x.data_ptr()
        refused(wrap(x), "read-only", write)
        refused(wrap(torch._neg_view(x)), "resolve_neg")
    class Plain(torch.Tensor):
        pass
    assert accepted(x.as_subclass(Plain), write) == x.data_ptr()
    """)


def test_a_batch_follows_a_tensor_whose_memory_is_replaced():
    run("""
    import culean
    with culean.Batch(80) as batch:
        write(1, 1, x, stream=batch)
        x.resize_(10**6)
    assert (model.launches[-1].numbers, x._version) == ([x.data_ptr()], 2)
    x.data = torch.ones(3)
    batch.replay()
    assert model.launches[-1].numbers == [x.data_ptr()]
    x.untyped_storage().resize_(0)
    pytest.raises(ValueError, batch.replay)
    batch.clear()
    """)


def test_a_torch_that_has_not_used_cuda_is_left_so():
    run("""
    read(1, 1, 64)
    assert (model.work, torch.cuda.is_initialized()) == (["launch on 0"], False)
    """)


# The fake driver plays the kernel.
AXPY = """
    import ctypes, struct, torch_graphs, torch_programs
    def play(call, launch=model.cuLaunchKernelEx):
        launch(call)
        (a,), (_, x, y, n) = struct.unpack("f", model.launches[-1].arguments[0]), model.launches[-1].numbers
        xs, ys = ((ctypes.c_float * n).from_address(place) if place else [1] * n for place in (x, y))
        ys[:] = [a * u + v for u, v in zip(xs, ys)]
    model.cuLaunchKernelEx = play
    axpy = model.program_kernel(torch_graphs.SIGNATURE, 4, 8, 8, 8)"""


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
@pytest.mark.parametrize("views", [False, True])
def test_torchs_tracers_record_a_launch(backend, views):
    run(f"""{AXPY}
    for scenario in torch_graphs.SCENARIOS:
        if (scenario is torch_graphs.inputs_that_are_views) == {views}:
            scenario(axpy, "cpu", *[{backend!r}] * (scenario in torch_graphs.COMPILED))""")


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_a_compiled_launch_reads_the_memory_that_it_writes(backend):
    """Also where torch has it write a copy, as for an input whose old values are needed later."""
    run(f"""{AXPY}
    def step(y):
        before = y * 2
        axpy(1, 32, 1.0, y, y, 8)
        axpy(1, 32, 1.0, y[0], y[1], 8)
        return before + y
    torch.compile(step, fullgraph=True, backend={backend!r})(torch.ones(3, 2, 8)[1])
    assert [launch.numbers[2] - launch.numbers[1] for launch in model.launches] == [0, 32]""")


def test_random_programs_compile_to_their_eager_results():
    run(f"""{AXPY}
    torch_programs.random_programs(axpy, "cpu", range(10))""")

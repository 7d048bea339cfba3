"""Scenarios for torch's tracers. Each takes `axpy`, a kernel for y = a * x + y over n floats, and a device's name."""

import culean
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.fx.experimental.proxy_tensor import make_fx

SOURCE = """
extern "C" __global__ void axpy(float a, const float *x, float *y, size_t n) {
    if (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n)
        y[i] += a * (x ? x[i] : 1);
}"""
SIGNATURE = "a: f32, x: const *f32[n], y: *f32[n], n: u64"


def with_pointers(axpy, pointer):
    return axpy.__reduce__()[1][0].kernel(axpy.name, SIGNATURE.replace("*f32[n]", pointer))


def step_of(axpy):
    def step(x, a=2.0):
        n, y = x.numel(), x.sin()
        before = y * 1
        axpy((n + 127) // 128, (128, 1), a, x, y, n)
        axpy([(n + 63) // 64], 64, 1, None, y, n, shared=16, cooperative=False)
        return y.cos() + before

    return step


def expected(x, a=2.0):
    return (x.sin() + a * x + 1).cos() + x.sin()


def whole_graph(axpy, device, backend="inductor", **options):
    """Sizes and floats that change cost one more compilation each, and then none."""
    counter = CompileCounterWithBackend(backend)
    step = torch.compile(step_of(axpy), fullgraph=True, **(options or {"backend": counter}))
    for size in (100, 100, 100, 300, 1000, 77, 1000, 1000):
        x = torch.randn(size, device=device)
        torch.testing.assert_close(step(x), expected(x))
    assert counter.frame_count <= 2
    for a in (3.0, -0.5, 7):
        torch.testing.assert_close(step(x, a), expected(x, a))


def writes_to_inputs_and_views(axpy, device, backend="inductor"):
    @torch.compile(fullgraph=True, backend=backend)
    def step(x, y):
        old = y.sum()
        axpy(1, 32, 1.0, x, y[1], 8)
        axpy(1, 32, 2.0, y[1], y[1], 8)
        return old, y.sum()

    x, y = torch.ones(8, device=device), torch.zeros(2, 8, device=device)
    assert [item.item() for item in step(x, y)] == [0, 24]
    assert (y.tolist(), y._version > 0) == ([[0] * 8, [3] * 8], True)


def inputs_that_are_views(axpy, device, backend="inductor"):
    """Each step gets two matrices out of a larger tensor, at another place in each call."""
    strided, untyped = (with_pointers(axpy, pointer) for pointer in ("strided *f32", "*void"))

    def add(y, kernel=axpy):
        kernel(1, 32, 2.0, None, y, y.shape[-1])
        return y

    def copies(x, y):
        return add(x.clone()), add(x * 1), add(y.clone()[1]), add((x + y)[1].clone()[2:]), add(x[2].clone()) + 1

    def as_bytes(x, y):
        untyped(1, 32, 2.0, None, (copy := x.clone())[1].view(torch.uint8), 4)
        before = y + 1
        untyped(1, 32, 2.0, None, y.view(torch.uint8), 4)
        return copy, before.sum()

    def views(x, y):
        return add(x[1]).sum(), add(x[2:]).sum(), add(y[1, 3:5]).sum(), add(y[0, 1:2]).sum()

    def old_values(x, y):
        before, other = x.clone(), y[1].clone()
        return add(x) - before, add(y[1]) - other

    def pending_values(x, y):
        later = x + 1
        axpy(1, 64, 2.0, later, x, 48)
        return later.sum(), add(add(y) + 0)

    def copies_of_results(x, y):
        return add(x).clone(), add(y) * 1

    def after_torchs_writes(x, y):
        row, x[0] = x[2], 7
        add(y)[1:].mul_(3)
        return add(x.mul_(3)[1]).sum(), add(row).sum(), y.clone()

    def gaps(x, y):
        before = x.clone()
        return add(x[1]) - before[1], add(y, strided).sum(), add(y.T[:1].T, strided).sum()

    for step, options, mode in [
        (copies, {}, torch.no_grad),
        (as_bytes, {}, torch.no_grad),
        (views, {}, torch.no_grad),
        (views, {"dynamic": True}, torch.inference_mode),
        (old_values, {}, torch.inference_mode),
        (pending_values, {}, torch.no_grad),
        (copies_of_results, {}, torch.no_grad),
        (after_torchs_writes, {"dynamic": True}, torch.no_grad),
        (gaps, {}, torch.no_grad),
    ]:
        compiled, results = torch.compile(step, fullgraph=True, backend=backend, **options), []
        for function in step, compiled:
            xs, ys = (torch.arange(1.0, 193, device=device).view(4, 3, 16) * scale for scale in (1, -3))
            pairs = [(xs[at], ys[at]) for at in (2, 0, 3, 3)]
            with mode():
                found = [function(*(item[:, :8] if step is gaps else item for item in pair)) for pair in pairs]
            results.append((found, xs, ys))
        torch.testing.assert_close(*results, msg=lambda text, name=step.__name__: f"{name}: {text}")


def in_a_module_with_gradients(axpy, device, backend="inductor"):
    class Scale(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            y = torch.zeros_like(x)
            axpy(1, 32, 3.0, x, y, x.numel())
            return y

        @staticmethod
        def backward(context, gradient):
            y = torch.zeros_like(gradient)
            axpy(1, 32, 3.0, gradient.contiguous(), y, y.numel())
            return y

    class Layer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.kernel, self.weight = axpy, torch.nn.Parameter(torch.full((8,), 2.0, device=device))

        def forward(self, x):
            self.kernel(1, 32, 1.0, None, shifted := x.clone(), 8)
            return Scale.apply(self.weight * shifted).sum()

    layer = Layer()
    (loss := torch.compile(layer, fullgraph=True, backend=backend)(torch.ones(8, device=device))).backward()
    assert (loss.item(), layer.weight.grad.tolist()) == (96, [6] * 8)


def a_strided_tensor_keeps_its_layout(axpy, device, backend="inductor"):
    """The kernel walks memory, so it reaches the first column of the transposed tensor."""
    strided = with_pointers(axpy, "strided *f32")

    def step(x):
        strided(1, 32, 1.0, None, y := (x + 1).T, 3)
        return y + 0

    x = torch.zeros(2, 3, device=device)
    assert torch.compile(step, fullgraph=True, backend=backend)(x).tolist() == step(x).tolist() == [[2, 1]] * 3


def still_checked(axpy, device, backend="inductor"):
    step = torch.compile(lambda x, y, n: axpy(1, 32, 1.0, x, y, n), fullgraph=True, backend=backend)
    x = torch.ones(8, device=device)
    with pytest.raises(ValueError, match="at least 9 elements"):
        step(x, x.clone(), 9)
    with pytest.raises(ValueError, match=f"at least {2**63} elements"):
        step(x, x.clone(), 2**63)
    with pytest.raises(TypeError, match="array of f32"):
        step(x.half(), x, 8)
    step = torch.compile(lambda z: axpy(1, 32, 1.0, None, torch.view_as_real(z), 8), fullgraph=True, backend=backend)
    with pytest.raises(Exception, match="a real view of complex numbers"):
        step(torch.complex(x, x))


def what_cannot_be_recorded_breaks_the_graph(axpy, device, backend="inductor"):
    x, y = torch.ones(8, device=device), torch.zeros(8, device=device)
    address = y.data_ptr()

    def step(x):
        axpy(1, 32, 1.0, x + 1, address, 8)
        return y + 1

    assert torch.compile(step, backend=backend)(x).tolist() == [3] * 8
    torch.compiler.reset()
    with pytest.raises(Exception, match="cannot record this launch: a pointer's argument must be a tensor"):
        torch.compile(step, backend=backend, fullgraph=True)(x)
    with pytest.raises(ValueError, match="cannot record this launch: a pointer's argument must be a tensor"):
        make_fx(step)(x)


def make_fx_records(axpy, device):
    x, other = torch.randn(100, device=device), torch.randn(100, device=device)
    for options in {}, {"tracing_mode": "fake"}, {"tracing_mode": "symbolic"}, {"pre_dispatch": True}:
        graph = make_fx(lambda x: step_of(axpy)(x), **options)(x)
        graph.graph.eliminate_dead_code()
        graph.recompile()
        torch.testing.assert_close(graph(other), expected(other))


def a_mode_that_only_watches_changes_nothing(axpy, device):
    from torch.utils.flop_counter import FlopCounterMode

    y = torch.zeros(8, device=device)
    with FlopCounterMode(display=False):
        axpy(1, 32, 1.0, None, y.data_ptr(), 8)
    axpy.__call__(1, 32, 1.0, None, y, 8)
    assert y.tolist() == [2] * 8


def a_batch_is_never_dropped(axpy, device):
    batch, y = culean.Batch(), torch.zeros(8, device=device)

    def step(x):
        with batch:
            axpy(1, 32, 1.0, x + 1, y, 8, stream=batch)
        batch.replay()
        return y + 1

    assert torch.compile(step, backend="aot_eager")(torch.ones_like(y)).tolist() == [5] * 8
    with pytest.raises(ValueError, match="cannot record a batch"):
        make_fx(lambda x: batch.replay() or x + 1)(y)
    with pytest.raises(ValueError, match="cannot record this launch"):
        make_fx(step)(y)


COMPILED = whole_graph, writes_to_inputs_and_views, in_a_module_with_gradients, still_checked
COMPILED += (
    inputs_that_are_views,
    a_strided_tensor_keeps_its_layout,
    what_cannot_be_recorded_breaks_the_graph,
)
SCENARIOS = (*COMPILED, make_fx_records, a_mode_that_only_watches_changes_nothing, a_batch_is_never_dropped)

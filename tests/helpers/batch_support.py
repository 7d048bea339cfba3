"""For the tests of Batch: a model of the driver's graphs, and random steps that run on it or on a GPU."""

import contextlib
import copy
import ctypes
import itertools
import random
import struct
import types

import culean
import numpy as np
from launch_support import FUNCTION, INVALID_VALUE, KERNEL, Driver, Torch, current_streams

NAMES = ["work", "work1", "work2", "culean_move"]
PTX = ".version 8.0\n" + "".join(f".entry {name}() {{}}\n" for name in NAMES[:3])
NOT_READY = 600
_handles = itertools.count(0x10_0000)


class Graphs(Driver):
    """A graph's launch adds its nodes to `launches`. Kernel n of NAMES has the handle KERNEL + n."""

    def __init__(self):
        super().__init__()
        self.graphs, self.executables, self.dead, self.running = {}, {}, set(), set()
        self.resets, self.mode, self.execute = 0, 0, lambda launch: None

    def count(self, name):
        return sum(call.name == name for call in self.calls)

    def cuCtxGetId(self, call):
        return 709 if call[0] in self.dead else call.write(1, call[0] + 1000 * self.resets)

    def cuThreadExchangeStreamCaptureMode(self, call):
        earlier, self.mode = self.mode, call.numbers(0)[0]
        call.write(0, earlier)

    def cuLibraryGetKernel(self, call):
        call.write(0, KERNEL + NAMES.index(ctypes.string_at(call[2]).decode()))

    def cuKernelGetFunction(self, call):
        call.write(0, call[1] - KERNEL + FUNCTION)

    def launch(self, handle, shape, *rest):
        if shape[3] > 1024:
            return INVALID_VALUE
        if status := super().launch(handle & ~15, shape, *rest):
            return status
        self.launches[-1].kernel = handle & 15
        return self.execute(self.launches[-1])

    def cuEventQuery(self, call):
        assert self.mode == 2
        return NOT_READY if self.events[call[0]] in self.running else None

    def cuEventSynchronize(self, call):
        self.cuStreamSynchronize([self.events[call[0]]])

    def cuGraphCreate(self, call):
        self.graphs[handle := next(_handles)] = {}
        call.write(0, handle)

    def set_node(self, node, params):
        node.function, *node.shape, node.shared, arguments = struct.unpack_from("P7IP", params)
        node.arguments = self.arguments_at(arguments)
        return INVALID_VALUE if node.shape[3] > 1024 else None

    def cuGraphAddKernelNode(self, call):
        node = types.SimpleNamespace(after=call.numbers(2, call[3]) if call[3] else [], attributes={})
        self.graphs[call[1]][handle := next(_handles)] = self.node = node
        call.write(0, handle)
        return self.set_node(node, call.read(4))

    def cuGraphKernelNodeSetAttribute(self, call):
        self.node.attributes[call[1]] = struct.unpack_from("3I", call.read(2))

    def cuGraphAddDependencies(self, call):
        assert (call.read(3), call[4]) == (bytes([1, 0, 1, 0, 0, 0, 0, 0]), 1)
        node = self.graphs[call[0]][call.numbers(2)[0]]
        node.after += call.numbers(1)
        node.attributes[6] = (1, 0, 0)

    def cuGraphInstantiateWithFlags(self, call):
        nodes = self.graphs[call[1]]
        assert [node.after for node in nodes.values()] == [[], *([handle] for handle in list(nodes)[:-1])]
        self.executables[handle := next(_handles)] = copy.deepcopy(nodes)
        call.write(0, handle)

    def cuGraphExecKernelNodeSetParams(self, call):
        return self.set_node(self.executables[call[0]][call[1]], call.read(2))

    def cuGraphLaunch(self, call):
        for node in self.executables[call[0]].values():
            handle = node.function - FUNCTION + KERNEL
            assert not self.launch(handle, node.shape, node.shared, node.arguments, node.attributes, call[1])

    def cuGraphExecDestroy(self, call):
        assert self.mode == 2
        del self.executables[call[0]]

    def cuGraphDestroy(self, call):
        del self.graphs[call[0]]


# ---- Random steps ----

LENGTH = 512
SIGNATURE = "a: const *i32[n], b: const *i32[n], out: *i32[n], salt: u64, n: i64"
SOURCE = "".join(
    f"""extern "C" __global__ void {name}(const int *a, const int *b, int *out, size_t salt, long long n) {{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = a[i] * {2 * number + 3}u + (b[i] ^ unsigned(salt)) + gridDim.x;
}}"""
    for number, name in enumerate(NAMES[:3])
)


class HostWorld:
    """Runs SOURCE's kernels on the host, over an allocator that hands a freed array out again at once."""

    def __init__(self, model):
        self.memory, self.free = {}, []
        model.sizes, model.execute = [8] * 5, self.execute
        self.kernels = [culean.load(PTX).kernel(name, SIGNATURE) for name in NAMES[:3]]

    def array(self, value):
        class Owned(Torch):
            def __del__(array):
                self.free.append(array.address)

        self.kind = getattr(self, "kind", Owned)
        address = self.free.pop() if self.free else (1 + len(self.memory)) << 20
        self.memory[address] = np.full(LENGTH, value, "u4")
        return self.kind("int32", (LENGTH,), address=address)

    def execute(self, launch):
        if NAMES[launch.kernel] == "culean_move":
            to, source, size, low, _ = launch.numbers
            self.memory[to][: size // 4] = self.memory[source] if source else low % 2**32
        else:
            a, b, out, salt, n = launch.numbers
            mixed = self.memory[a] * (2 * launch.kernel + 3) + (self.memory[b] ^ salt) + launch.shape[0]
            n = min(n, launch.shape[0] * launch.shape[3])
            self.memory[out][:n] = mixed[:n]

    def fill(self, array, value):
        self.memory[array.address][:] = value

    def copy(self, array, source):
        self.memory[array.address][:] = self.memory[source.address]

    def use_stream(self, number):
        current_streams["torch"] = 10 * number

    def read(self, array):
        return self.memory[array.address].tobytes()


class _Interruption(Exception):
    pass


def random_steps(world, seed, count, batch=None):
    """Gives the arrays' bytes after the same work, made through the batch or else by plain launches."""
    chance = random.Random(seed)
    arrays = [world.array(number) for number in range(6)]
    slots = {"array": culean.Slot(arrays[0]), "salt": culean.Slot(1), "grid": culean.Slot(2)}
    sequences = [chance.choices([0, 1, 2, "fill", "copy"], [3, 3, 3, 1, 1], k=n) for n in (1, 2, 3, 5, 5, 9, 17, 33)]

    def any_array():
        kind = chance.random()
        return (
            slots["array"] if kind < 0.1 else world.array(chance.randrange(99)) if kind < 0.3 else chance.choice(arrays)
        )

    def values_for(what):
        salt = slots["salt"] if chance.random() < 0.2 else chance.randrange(2**31)
        if what in ("fill", "copy"):
            return any_array(), salt if what == "fill" else any_array()
        grid = chance.choice([slots["grid"], (slots["grid"], 1), *range(1, 9), *[4] * 20])
        return (
            grid,
            chance.choice([32, 128, 128]),
            any_array(),
            any_array(),
            any_array(),
            salt,
            chance.randint(9, LENGTH),
        )

    def do(what, values):
        if isinstance(what, int):
            world.kernels[what](*values, stream=batch)
        elif batch:
            getattr(batch, what)(*values)
        else:
            getattr(world, what)(*(value.value if isinstance(value, culean.Slot) else value for value in values))

    last = None
    for _ in range(count):
        if chance.random() < 0.2:
            world.use_stream(chance.randrange(3))
        slots["array"].value = chance.choice([*arrays, world.array(7)])
        slots["salt"].value, slots["grid"].value = chance.randrange(2**31), chance.choice([0, 1, 2, 3, 3, 3, 5, 8])
        if last is None or chance.random() < 0.6:
            sequence = chance.choice([*sequences, chance.choices(range(3), k=chance.randrange(12))])
            fails, last = chance.random() < 0.1, []
            with contextlib.suppress(_Interruption), batch or contextlib.nullcontext():
                for what in sequence:
                    # With a batch, nothing else keeps the temporary arrays.
                    do(what, values_for(what)) if batch else last.append((what, values_for(what)))
                if fails:
                    last = None
                    raise _Interruption
        elif batch:
            batch.replay()
        for what, values in last or ():
            do(what, values)
    return [world.read(array) for array in arrays]

"""Lists and kernel arguments from none to thousands of items, on the fakes, and what each further item costs."""

import argparse

from culean import _switch

from bench import Operation, Suite, turns

SETUP = """
import ctypes
from cuda.bindings import driver, nvrtc
if driver.CUDA_VERSION >= 13000:
    from cuda.bindings._v2 import driver as raising
ADDRESS = 0x7F0000000000
ITEMS = {
    "handles": driver.CUgraphNode, "ints": int, "structs": lambda _: driver.CUmemAccessDesc(),
    "c_void_p": lambda n: (n, ctypes.c_void_p), "c_int": lambda n: (n % 1000, ctypes.c_int),
    "c_size_t": lambda n: (n, ctypes.c_size_t), "c_ubyte": lambda n: (n % 200, ctypes.c_ubyte),
    "c_bool": lambda n: (True, ctypes.c_bool),
    "c_float": lambda n: (n / 3, ctypes.c_float), "c_double": lambda n: (n / 3, ctypes.c_double),
    "CUdeviceptr": lambda n: (driver.CUdeviceptr(n), None), "CUextent3D": lambda n: (driver.CUextent3D(), None),
    "headers": lambda n: b"header %d" % n,
}
def make(kind, count):
    items = [ITEMS[kind](ADDRESS + 256 * index) for index in range(count)]
    return items if kind.islower() and "_" not in kind else tuple(tuple(item[i] for item in items) for i in (0, 1))
"""
LAUNCH = "driver.cuLaunchKernel(1, 1, 1, 1, 1, 1, 1, 0, 0, {items}, 0)"
ARGUMENT_KINDS = "c_void_p c_int c_size_t c_ubyte c_bool c_float c_double CUdeviceptr CUextent3D".split()
# Label -> the kind of item, the statement and the counts.
CASES = {
    "list of handles": ("handles", "driver.cuGraphAddEmptyNode(1, {items}, {count})", (1, 100, 10_000)),
    "list of ints": ("ints", "raising.graph_add_empty_node(1, {items}, {count})", (1, 100, 10_000)),
    "list of structs": ("structs", "driver.cuMemSetAccess(1, 1, {items}, {count})", (1, 100, 10_000)),
    "headers": ("headers", "nvrtc.nvrtcCreateProgram(b'', b'', {count}, {items}, {items})", (1, 100, 1000)),
    **{f"kernel arguments, {kind}": (kind, LAUNCH, (0, 8, 512)) for kind in ARGUMENT_KINDS},
}
if _switch.settle() == 12:  # cuda-bindings 12.9 has no _v2
    del CASES["list of ints"]

SUITE = Suite(
    fakes=["driver", "nvrtc"],
    setup=SETUP + "".join(f"{kind}_{n} = make('{kind}', {n})\n" for kind, _, counts in CASES.values() for n in counts),
    operations=[
        Operation(statement.format(items=f"{kind}_{count}", count=count), f"{label}: {count}")
        for label, (kind, statement, counts) in CASES.items()
        for count in counts
    ],
)


def main(options: argparse.Namespace) -> dict[str, turns.Row]:
    results, rows = turns.run("lists", SUITE, options), []
    for label, (_, _, (least, *_, most)) in CASES.items():
        if (small := results.get(f"{label}: {least}")) and (large := results.get(f"{label}: {most}")):
            rows.append([label, *(f"{(large[side] - small[side]) / (most - least):.1f}" for side in large)])
    print()
    turns.print_table(["each further item", "culean, ns", "reference, ns"], rows)
    return results

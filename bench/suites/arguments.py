"""Each scalar type as a kernel argument, given as a Python, NumPy and ctypes value, on the fake driver."""

import argparse
import statistics

from bench import Operation, Suite, turns

# A ctypes class, NumPy's name for it, and the values to try.
TYPES = {
    "c_void_p": ("uintp", ["0x7F0000000000"]),
    "c_bool": ("bool_", ["True"]),
    "c_byte": ("int8", ["-100"]),
    "c_ubyte": ("uint8", ["200"]),
    "c_short": ("int16", ["-1000"]),
    "c_ushort": ("uint16", ["1000"]),
    "c_int": ("int32", ["-100_000"]),
    "c_uint": ("uint32", ["2**32 - 5"]),
    "c_longlong": ("int64", ["1000", "5 - 2**63"]),
    "c_ulonglong": ("uint64", ["1000", "2**64 - 5"]),
    "c_float": ("float32", ["1.5", "3"]),
    "c_double": ("float64", ["1.5", "3"]),
}
# A label, and the code for a value and its type.
FORMS = {
    label: pair
    for name, (dtype, values) in TYPES.items()
    for value in values
    for label, pair in (
        (f"{value} as {name}", f"{value}, ctypes.{name}"),
        (f"{dtype}({value}) as {name}", f"numpy.{dtype}({value}), ctypes.{name}"),
        (f"{name}({value})", f"ctypes.{name}({value}), ctypes.{name}"),
    )
    # cuda-bindings takes no NumPy value as a pointer or a bool.
    if not label.startswith(("uintp", "bool_"))
}
COUNTS = 8, 512

SUITE = Suite(
    fakes=["driver"],
    setup="import ctypes, numpy\nfrom cuda.bindings import driver\n"
    + "".join(
        f"form{number}_{count} = tuple(zip(*[({pair}) for _ in range({count})]))\n"
        for number, pair in enumerate(FORMS.values())
        for count in COUNTS
    ),
    operations=[
        Operation(f"driver.cuLaunchKernel(1, 1, 1, 1, 1, 1, 1, 0, 0, form{number}_{count}, 0)", f"{label}: {count}")
        for number, label in enumerate(FORMS)
        for count in COUNTS
    ],
)


def main(options: argparse.Namespace) -> dict[str, turns.Row]:
    results, costs = turns.run("arguments", SUITE, options), {}
    for label in FORMS:
        small, large = (results.get(f"{label}: {count}") for count in COUNTS)
        if small and large:
            costs[label] = [(large[side] - small[side]) / (COUNTS[1] - COUNTS[0]) for side in ("culean", "reference")]
    ratios = {label: theirs / ours for label, (ours, theirs) in costs.items()}
    rows = [[label, *(f"{number:.1f}" for number in (*pair, ratios[label]))] for label, pair in costs.items()]
    print()
    turns.print_table(["each further argument", "culean, ns", "reference, ns", "speed-up"], rows)
    if ratios:
        mean = statistics.geometric_mean(ratios.values())
        print(f"\n{len(ratios)} forms: geometric mean {mean:.2f}x, least {min(ratios.values()):.2f}x")
    return results

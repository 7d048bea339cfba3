"""NumPy arrays are read from their own fields, and must give what their buffers give."""

import ctypes
import subprocess
import sysconfig

import numpy as np
import pytest
from cuda.bindings import driver
from cuda.bindings._v2 import driver as raising
from support import python

from generator.parse.toolkits import ROOT, compiler

SAME_AS_NUMPY = [
    *(
        f"offsetof(cl_numpy_array, {ours}) == offsetof(PyArrayObject_fields, {theirs})"
        for ours, theirs in zip(
            "data dimensions shape item flags".split(), "data nd dimensions descr flags".split(), strict=True
        )
    ),
    *(
        f"offsetof(cl_numpy_item, {ours}) == offsetof(_PyArray_DescrNumPy2, {theirs})"
        for ours, theirs in zip(
            "kind byte_order number flags item_size".split(),
            "kind byteorder type_num flags elsize".split(),
            strict=True,
        )
    ),
    "CL_NUMPY_HAS_OBJECTS == NPY_ITEM_HASOBJECT && CL_NUMPY_LAST_PLAIN_TYPE == NPY_NTYPES_LEGACY - 1",
    "CL_NUMPY_C_ORDER == NPY_ARRAY_C_CONTIGUOUS && CL_NUMPY_FORTRAN_ORDER == NPY_ARRAY_F_CONTIGUOUS",
    "CL_NUMPY_WRITABLE == NPY_ARRAY_WRITEABLE",
]


def test_the_layout_is_that_of_numpys_header():
    lines = ['#include "platform/numpy_arrays.h"', "#include <numpy/ndarraytypes.h>"]
    lines += [f'_Static_assert({claim}, "{claim}");' for claim in SAME_AS_NUMPY]
    folders = [f"-I{item}" for item in (ROOT / "src", np.get_include(), sysconfig.get_path("include"))]
    command = [*compiler(), "-fsyntax-only", "-w", *folders, "-xc", "-"]
    done = subprocess.run(command, input="\n".join(lines), text=True, capture_output=True)
    assert done.returncode == 0, done.stderr


class Subclass(np.ndarray):
    """Its objects are asked for their buffer."""


def read_only(array):
    array.flags.writeable = False
    return array


GRID = np.arange(24).reshape(4, 6)
ARRAYS = [
    *(np.arange(3).astype(kind) for kind in "? i1 u2 i4 >i4 u8 i8 f2 f8 c16 M8[s] S3 U2 O T".split()),
    *(np.zeros(3, kind) for kind in ("i4,f4", "i4,O")),
    *(GRID, GRID.T, GRID[1], GRID[:, 1], GRID[:, :2], GRID[0, ::-1], GRID[:0], GRID[0, :0], GRID[:1, 0], np.array(5)),
    read_only(np.arange(3)),
    np.array([-1, 2**40]),
    np.broadcast_arrays(np.arange(3), np.zeros((1, 3)))[0],
]


@pytest.mark.filterwarnings("ignore:Casting complex")
@pytest.mark.parametrize("array", ARRAYS, ids=lambda array: f"{array.dtype}{array.shape}{array.strides}")
@pytest.mark.parametrize(
    ("call", "position", "unit"),
    [
        (lambda array, count: driver.cuMemcpyHtoD(1, array, count), 1, 1),
        (lambda array, count: driver.cuMemcpyDtoH(array, 1, count), 0, 1),
        (lambda array, count: driver.cuGraphAddEmptyNode(1, array, count), 2, 8),
    ],
    ids=["source", "destination", "list"],
)
def test_an_array_gives_what_its_buffer_gives(fake_driver, array, call, position, unit):
    def outcomes(given):
        seen = []
        for count in (1, array.size, array.size + 1, array.nbytes, array.nbytes + 1):
            with fake_driver.answering(lambda c, n=count: seen.append(ctypes.string_at(c[position], n * unit))):
                try:
                    call(given, count)
                except (TypeError, ValueError, OverflowError, BufferError) as error:
                    seen.append(type(error))
        return seen

    subclassed = array.view(Subclass)
    assert outcomes(array) == outcomes(subclassed)


def test_an_array_cannot_be_resized_while_a_struct_points_at_it():
    array = np.zeros(8)
    request = driver.CUDA_MEMCPY2D(srcHost=array)
    with pytest.raises(ValueError, match="resize"):
        array.resize(1 << 20)
    assert request.srcHost == array.ctypes.data


@pytest.mark.parametrize("kind", [np.ndarray, Subclass])
def test_a_struct_views_an_array_of_its_dtype(kind):
    records = np.zeros(3, raising.graph_edge_data_dtype).view(kind)
    edges = raising.GraphEdgeData.from_data(records)
    edges[2].to_port = 7
    assert (len(edges), records["to_port"].tolist()) == (3, [0, 0, 7])
    with pytest.raises(ValueError, match="read-only"):
        raising.GraphEdgeData.from_data(read_only(records))[0].to_port = 1
    with pytest.raises(ValueError, match="one item"):
        raising.MemLocation_v1.from_data(np.zeros(2, raising.mem_location_v1_dtype).view(kind))
    with pytest.raises(ValueError, match="aligned"):
        raising.MemLocation_v1.from_data(np.zeros(9, "u1")[1:].view(raising.mem_location_v1_dtype).view(kind))


def test_another_major_version_is_asked_for_its_buffer():
    code = """
        import fake, numpy
        from cuda.bindings import driver
        numpy.__version__ = "3.0.0"
        with fake.load("driver").answering(lambda call: call.write("dstHost", b"ab")):
            driver.cuMemcpyDtoH(array := numpy.zeros(2, "u1"), 1, 2)
        print(array.tobytes().decode())
    """
    assert python(code).stdout == "ab\n"


@pytest.mark.parametrize("make", [lambda: np.array([0, 64], np.uint64), lambda: (ctypes.c_void_p * 2)(0, 64)])
def test_an_array_of_option_values_gets_the_outputs(fake_driver, make):
    values, seen = make(), []
    with fake_driver.answering(lambda call: seen.append(call.numbers(4, 2)) or call.write(4, 7, 17)):
        raising.module_load_data_ex(b"\0", 2, [2, 4], values)
        with pytest.raises(ValueError, match="at least 3 items"):
            raising.module_load_data_ex(b"\0", 3, [2, 4, 4], values)
    assert (seen, list(values)) == ([[0, 64]], [7, 17])

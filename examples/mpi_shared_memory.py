"""MPI ranks on one machine write into rank 0's device memory, through an IPC handle that mpi4py pickles.

Run it with `mpirun -n 4 python -m mpi4py mpi_shared_memory.py`, which stops every rank if one fails.
All ranks use the first visible GPU.
"""

import sys

import culean
import numpy as np
from cuda.bindings import driver
from mpi4py import MPI  # type: ignore[import-not-found, unused-ignore]

SOURCE = 'extern "C" __global__ void fill(int *row, int value) { row[threadIdx.x] = value; }'
WIDTH = 256


def check(status: driver.CUresult) -> None:
    if status != 0:
        sys.exit(f"CUDA reported {status!r}")


def main() -> None:
    world = MPI.COMM_WORLD
    fill = culean.compile(SOURCE).kernel("fill", "row: *i32, value: i32")
    table = np.zeros((world.size, WIDTH), dtype=np.int32)

    if world.rank == 0:
        status, memory = driver.cuMemAlloc(table.nbytes)
        check(status)
        status, handle = driver.cuIpcGetMemHandle(memory)
        check(status)
        world.bcast(handle)
    else:
        status, memory = driver.cuIpcOpenMemHandle(
            world.bcast(None), driver.CUipcMem_flags.CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS
        )
        check(status)

    fill(1, WIDTH, int(memory) + world.rank * table.strides[0], world.rank + 1)
    check(*driver.cuCtxSynchronize())
    # The owner may read once every rank has written, and free once every other rank has closed its mapping.
    if world.rank != 0:
        check(*driver.cuIpcCloseMemHandle(memory))
    world.barrier()

    if world.rank == 0:
        check(*driver.cuMemcpyDtoH(table, memory, table.nbytes))
        check(*driver.cuMemFree(memory))
        if any(set(row) != {rank + 1} for rank, row in enumerate(table)):
            sys.exit("The result is wrong.")
        print(f"{world.size} ranks wrote {table[:, 0].tolist()} into rank 0's memory.")


if __name__ == "__main__":
    main()

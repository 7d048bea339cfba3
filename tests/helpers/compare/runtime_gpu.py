"""Scenarios for a real GPU, in the forms that both packages take. Each returns what it observed."""

import ctypes
import subprocess
import sys
import time

import numpy as np
from cuda.bindings import driver
from cuda.bindings import runtime as rt
from served import NONE_IN_13
from support import ok

from . import describe, members_of

KIND = rt.cudaMemcpyKind
UP, DOWN = KIND.cudaMemcpyHostToDevice, KIND.cudaMemcpyDeviceToHost
BOX = np.arange(2 * 3 * 4, dtype=np.float32).reshape(2, 3, 4)


def upload(array):
    pointer = ok(rt.cudaMalloc(array.nbytes))
    ok(rt.cudaMemcpy(pointer, array, array.nbytes, UP))
    return pointer


def download(pointer, count, dtype=np.float32):
    array = np.zeros(count, dtype)
    ok(rt.cudaMemcpy(array, pointer, array.nbytes, DOWN))
    return array.tolist()


def filled(struct, **members):
    for name, value in members.items():
        setattr(struct, name, value)
    return struct


def members(struct):
    return {name: describe(getattr(struct, name)) for name in members_of(type(struct))}


def float_format():
    return ok(rt.cudaCreateChannelDesc(32, 0, 0, 0, rt.cudaChannelFormatKind.cudaChannelFormatKindFloat))


def properties():
    return {
        **members(ok(rt.cudaGetDeviceProperties(0))),
        **{item.name: describe(rt.cudaDeviceGetAttribute(item, 0)) for item in rt.cudaDeviceAttr},
        "bus": describe(rt.cudaDeviceGetPCIBusId(20, 0)),
        "versions": describe([rt.cudaDriverGetVersion(), rt.cudaRuntimeGetVersion()]),
        "failure": describe([rt.cudaSetDevice(99), rt.cudaPeekAtLastError(), rt.cudaGetLastError()]),
        "cleared": describe(rt.cudaGetLastError()),
    }


def copy_3d(source, destination, extent, kind):
    """Each side is an array or pitched memory."""
    copy = filled(rt.cudaMemcpy3DParms(), extent=extent, kind=kind)
    for name, side in (("src", source), ("dst", destination)):
        setattr(copy, name + ("Array" if isinstance(side, rt.cudaArray_t) else "Ptr"), side)
    ok(rt.cudaMemcpy3D(copy))


def host_box(array):
    return filled(rt.cudaPitchedPtr(), ptr=array, pitch=16, xsize=4, ysize=3)


def copies():
    found, stream, size = {"1D": download(upload(BOX), 24)}, ok(rt.cudaStreamCreate()), BOX.nbytes

    plane, pitch = ok(rt.cudaMallocPitch(16, 6))
    back = np.zeros(24, np.float32)
    ok(rt.cudaMemcpy2D(plane, pitch, BOX, 16, 16, 6, UP))
    ok(rt.cudaMemcpy2DAsync(back, 16, plane, pitch, 16, 6, DOWN, stream))
    ok(rt.cudaStreamSynchronize(stream))
    found["2D"] = back.tolist()

    extent, back = rt.make_cudaExtent(16, 3, 2), np.zeros(24, np.float32)
    box = ok(rt.cudaMalloc3D(extent))
    copy_3d(host_box(BOX), box, extent, UP)
    copy_3d(box, host_box(back), extent, DOWN)
    found["3D"] = back.tolist()

    order = rt.cudaMemcpySrcAccessOrder.cudaMemcpySrcAccessOrderStream
    source, target = upload(BOX), ok(rt.cudaMalloc(size))
    attributes = [filled(rt.cudaMemcpyAttributes(), srcAccessOrder=order)]
    halves = [[base, base + size // 2] for base in (target, source)]
    ok(rt.cudaMemcpyBatchAsync(*halves, [size // 2] * 2, 2, attributes, [0], 1, stream))
    ok(rt.cudaStreamSynchronize(stream))
    found["batch"] = download(target, 24)

    operation = filled(rt.cudaMemcpy3DBatchOp(), extent=extent, srcAccessOrder=order)
    operation.src.type = operation.dst.type = rt.cudaMemcpy3DOperandType.cudaMemcpyOperandTypePointer
    operation.src.op.ptr.ptr = source
    operation.dst.op.ptr.ptr = target = ok(rt.cudaMalloc(size))
    ok(rt.cudaMemcpy3DBatchAsync(1, [operation], 0, stream))
    ok(rt.cudaStreamSynchronize(stream))
    found["3D batch"] = download(target, 24)

    extent, back = rt.make_cudaExtent(4, 3, 2), np.zeros(24, np.float32)
    array = ok(rt.cudaMalloc3DArray(float_format(), extent, 0))
    copy_3d(host_box(BOX), array, extent, UP)
    copy_3d(array, host_box(back), extent, DOWN)
    return found | {"3D array": back.tolist()}


def textures(cubin):
    array = ok(rt.cudaMallocArray(float_format(), 4, 6, 0))
    ok(rt.cudaMemcpy2DToArray(array, 0, 0, BOX, 16, 16, 6, UP))
    resource = filled(rt.cudaResourceDesc(), resType=rt.cudaResourceType.cudaResourceTypeArray)
    resource.res.array.array = array
    sampling = filled(rt.cudaTextureDesc(), addressMode=[rt.cudaTextureAddressMode.cudaAddressModeClamp] * 3)
    texture, out = ok(rt.cudaCreateTextureObject(resource, sampling, None)), ok(rt.cudaMalloc(BOX.nbytes))
    kernel = ok(rt.cudaLibraryGetKernel(ok(rt.cudaLibraryLoadData(cubin, [], [], 0, [], [], 0)), b"sample"))
    arguments = (texture, out), (None, ctypes.c_void_p)
    ok(driver.cuLaunchKernel(int(kernel), 1, 1, 1, 4, 6, 1, 0, 0, arguments, 0))
    return {
        "sampled": download(out, 24),
        "info": describe(rt.cudaArrayGetInfo(array)),
        **members(ok(rt.cudaGetTextureObjectTextureDesc(texture))),
        "borderColor": None,  # cudart reports whatever was on its stack
        "same array": ok(rt.cudaGetTextureObjectResourceDesc(texture)).res.array.array == array,
        "attributes": describe(ok(rt.cudaFuncGetAttributes(kernel)).maxThreadsPerBlock),
        "freed": describe([rt.cudaDestroyTextureObject(texture), rt.cudaFreeArray(array)]),
    }


def streams_and_events():
    stream, start, end = ok(rt.cudaStreamCreateWithPriority(1, -1)), ok(rt.cudaEventCreate()), ok(rt.cudaEventCreate())
    untimed = ok(rt.cudaEventCreateWithFlags(rt.cudaEventDisableTiming))
    for event in (start, end, untimed):
        ok(rt.cudaEventRecord(event, stream))
    ok(rt.cudaStreamSynchronize(stream))
    priority = rt.cudaStreamAttrID.cudaLaunchAttributePriority
    return {
        "stream": describe(
            [rt.cudaStreamGetFlags(stream), rt.cudaStreamGetPriority(stream), rt.cudaStreamQuery(stream)]
        ),
        "attribute": ok(rt.cudaStreamGetAttribute(stream, priority)).priority,
        "through the driver": describe(driver.cuStreamGetPriority(stream)),
        "elapsed": 0 <= ok(rt.cudaEventElapsedTime(start, end)) < 1000,
        "untimed": describe(rt.cudaEventElapsedTime(start, untimed)),
    }


def graphs():
    stream, source, target = ok(rt.cudaStreamCreate()), upload(BOX), ok(rt.cudaMalloc(BOX.nbytes))
    ok(rt.cudaStreamBeginCapture(stream, rt.cudaStreamCaptureMode.cudaStreamCaptureModeGlobal))
    ok(rt.cudaMemcpyAsync(target, source, BOX.nbytes, KIND.cudaMemcpyDeviceToDevice, stream))
    status, _, _, last, *_, count = ok(rt.cudaStreamGetCaptureInfo(stream))
    last = [rt.cudaGraphNode_t(int(node)) for node in last]
    graph = ok(rt.cudaStreamEndCapture(stream))
    node = filled(rt.cudaGraphNodeParams(), type=rt.cudaGraphNodeType.cudaGraphNodeTypeMemset)
    filled(node.memset, dst=target, value=0, elementSize=4, width=4, height=1)
    ok(rt.cudaGraphAddNode(graph, last, *NONE_IN_13, count, node))
    ok(rt.cudaGraphLaunch(ok(rt.cudaGraphInstantiate(graph, 0)), stream))
    ok(rt.cudaStreamSynchronize(stream))
    nodes, _ = ok(rt.cudaGraphGetNodes(graph, ok(rt.cudaGraphGetNodes(graph))[1]))
    starts, ends, *edges, _ = ok(rt.cudaGraphGetEdges(graph, 1))
    return {
        "capture": describe([status, count]),
        "types": [ok(rt.cudaGraphNodeGetType(item)).name for item in nodes],
        "edges": [nodes.index(starts[0]), nodes.index(ends[0]), describe(edges)],
        "result": download(target, 24),
    }


def pools():
    settings = filled(rt.cudaMemPoolProps(), allocType=rt.cudaMemAllocationType.cudaMemAllocationTypePinned)
    settings.location.type = rt.cudaMemLocationType.cudaMemLocationTypeDevice
    pool, stream, attribute = ok(rt.cudaMemPoolCreate(settings)), ok(rt.cudaStreamCreate()), rt.cudaMemPoolAttr
    ok(rt.cudaMemPoolSetAttribute(pool, attribute.cudaMemPoolAttrReleaseThreshold, driver.cuuint64_t(1 << 30)))
    pointer = ok(rt.cudaMallocFromPoolAsync(1 << 20, pool, stream))
    found = {item.name: describe(rt.cudaMemPoolGetAttribute(pool, item)) for item in attribute}
    return found | {
        "pointer": describe(ok(rt.cudaPointerGetAttributes(pointer)).type),
        "access": describe(rt.cudaMemPoolGetAccess(pool, settings.location)),
        "freed": describe([rt.cudaFreeAsync(pointer, stream), rt.cudaMemPoolDestroy(pool)]),
    }


def double_in_this_process(memory_hex, event_hex):
    memory, event = rt.cudaIpcMemHandle_t(), rt.cudaIpcEventHandle_t()
    for handle, text in ((memory, memory_hex), (event, event_hex)):
        ctypes.memmove(handle.getPtr(), bytes.fromhex(text), rt.CUDA_IPC_HANDLE_SIZE)
    ok(rt.cudaEventSynchronize(ok(rt.cudaIpcOpenEventHandle(event))))
    pointer = ok(rt.cudaIpcOpenMemHandle(memory, rt.cudaIpcMemLazyEnablePeerAccess))
    ok(rt.cudaMemcpy(pointer, np.array(download(pointer, 24), np.float32) * 2, BOX.nbytes, UP))
    ok(rt.cudaDeviceSynchronize())
    ok(rt.cudaIpcCloseMemHandle(pointer))


def between_processes():
    pointer, event = upload(BOX), ok(rt.cudaEventCreateWithFlags(rt.cudaEventInterprocess | rt.cudaEventDisableTiming))
    ok(rt.cudaEventRecord(event, 0))
    handles = ok(rt.cudaIpcGetMemHandle(pointer)), ok(rt.cudaIpcGetEventHandle(event))
    texts = [ctypes.string_at(handle.getPtr(), rt.CUDA_IPC_HANDLE_SIZE).hex() for handle in handles]
    code = f"import sys, {__name__} as scenarios; scenarios.double_in_this_process(*sys.argv[1:])"
    subprocess.run([sys.executable, "-c", code, *texts], check=True, timeout=60)
    return {"result": download(pointer, 24)}


def default_stream(api):
    """The legacy default stream waits for other streams and cannot be captured, unlike the per-thread one."""
    memset, query, begin, end = {
        "driver": (
            driver.cuMemsetD8Async,
            driver.cuStreamQuery,
            driver.cuStreamBeginCapture,
            driver.cuStreamEndCapture,
        ),
        "runtime": (rt.cudaMemsetAsync, rt.cudaStreamQuery, rt.cudaStreamBeginCapture, rt.cudaStreamEndCapture),
    }[api]
    pointer, gate, other = ok(rt.cudaMalloc(64)), ok(rt.cudaMallocHost(4)), ok(rt.cudaStreamCreate())
    # The first memset loads a kernel, which would wait for the gate.
    ok(memset(pointer, 0, 64, 0))
    ok(rt.cudaDeviceSynchronize())
    opened = ctypes.c_uint32.from_address(gate)
    opened.value = 0
    ok(driver.cuStreamWaitValue32(other, gate, 1, 0))
    ok(memset(pointer, 0, 64, 0))
    deadline = time.monotonic() + 0.5
    while (waits := query(0)[0] != 0) and time.monotonic() < deadline:
        time.sleep(0.01)
    opened.value = 1
    ok(rt.cudaDeviceSynchronize())
    mode = (driver.CUstreamCaptureMode if api == "driver" else rt.cudaStreamCaptureMode)(0)
    return {"waits for other streams": waits, "can be captured": begin(0, mode)[0] == 0 and end(0)[0] == 0}

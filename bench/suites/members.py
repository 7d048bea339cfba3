"""Reading and writing each kind of member, and the other operations on structs, handles and enums, in both dialects."""

from bench import Operation, Suite

SETUP = """
import numpy
from cuda.bindings import driver, nvml, runtime
from cuda.bindings._v2 import driver as v2
array, stream, pointer, status = numpy.zeros(64, "u1"), driver.CUstream(5), driver.CUdeviceptr(5), driver.CUresult(600)
copy, host, texture = driver.CUDA_MEMCPY2D(), driver.CUDA_HOST_NODE_PARAMS(), driver.CUDA_TEXTURE_DESC()
prop, location, uuid = driver.CUmemAllocationProp(), driver.CUmemLocation(), driver.CUuuid()
semaphores, node = driver.CUDA_EXT_SEM_WAIT_NODE_PARAMS(), driver.CUDA_KERNEL_NODE_PARAMS()
device, host_memory, color = runtime.cudaDeviceProp(), driver.CUmemorytype(1), [1.0, 2.0, 3.0, 4.0]
semaphores.extSemArray = handles = [driver.CUexternalSemaphore(1)] * 4
semaphores.paramsArray = items = [driver.CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS()] * 4
semaphores.numExtSems, copy.srcMemoryType = 4, host_memory
copy2, host2, texture2, config2 = v2.MemCpy2d_v2(), v2.HostNodeParams_v1(), v2.TextureDesc_v1(), v2.LaunchConfig()
prop2, location2, edges2, pci = v2.MemAllocationProp_v1(), v2.MemLocation_v1(), v2.GraphEdgeData(8), nvml.PciInfo()
stored, record = bytes(memoryview(location2)), numpy.zeros(1, v2.mem_location_v1_dtype)
"""
STATEMENTS = """
    copy.Height; copy.Height = 3; copy.srcMemoryType; copy.srcMemoryType = host_memory
    copy.srcDevice; copy.srcDevice = pointer; copy.srcDevice = 5; copy.srcHost; copy.srcHost = 1 << 20
    copy.dstHost = array
    texture.mipmapLevelBias; texture.mipmapLevelBias = 1.5; texture.borderColor; texture.borderColor = color
    texture.addressMode; prop.location; prop.location = location; uuid.bytes; device.name; device.maxGridSize
    host.fn; host.fn = 5; host.userData; host.userData = 5; node.kernelParams = 5
    semaphores.extSemArray; semaphores.extSemArray = handles; semaphores.paramsArray; semaphores.paramsArray = items
    driver.CUgraphNodeParams(); location.getPtr(); repr(location); driver.CUmemLocation(_ptr=4096)
    hash(stream); repr(stream); int(pointer); driver.CUdeviceptr(5); status.name; status.value; status == 600
    copy2.height; copy2.height = 3; copy2.src_host; copy2.src_host = 1 << 20
    host2.fn; host2.fn = 5; host2.user_data = 5
    texture2.mipmap_level_bias = 1.5; texture2.border_color; texture2.border_color = color
    prop2.location; prop2.location = location2; config2.attrs; config2.attrs = 4096; pci.bus_id; pci.bus_id = "0:1"
    location2.ptr; location2 == location2; memoryview(location2); len(edges2); edges2[3]; edges2.type
    v2.MemLocation_v1.from_buffer(stored); v2.MemLocation_v1.from_data(record); v2.MemLocation_v1.from_ptr(prop2.ptr)
"""
SUITE = Suite(SETUP, [Operation(item.strip()) for item in STATEMENTS.strip().replace("\n", ";").split(";")])

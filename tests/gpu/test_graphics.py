"""OpenGL and EGL interop without a display. The tests skip where libEGL finds no NVIDIA device."""

import ctypes
from ctypes import byref, c_int, c_uint, c_void_p

import numpy as np
import pytest
from cuda.bindings import driver, runtime
from cuda.bindings._v2 import driver as v2
from support import from_device, ok

EGL_NONE, EGL_OPENGL_API, EGL_PLATFORM_DEVICE, EGL_CUDA_DEVICE = 0x3038, 0x30A2, 0x313F, 0x323A
EGL_STREAM_FIFO_LENGTH, EGL_SUPPORT_REUSE = 0x31FC, 0x3335
GL_ARRAY_BUFFER, GL_DYNAMIC_COPY, GL_TEXTURE_2D = 0x8892, 0x88EA, 0x0DE1
GL_RGBA, GL_RGBA8, GL_UNSIGNED_BYTE = 0x1908, 0x8058, 0x1401
EDGE = 64
PIXELS = np.random.default_rng(0).integers(256, size=(EDGE, EDGE * 4), dtype=np.uint8)


class Graphics:
    """Calls any EGL or OpenGL function by name, with every int as a machine word."""

    def __init__(self):
        self.find = ctypes.CDLL("libEGL.so.1").eglGetProcAddress
        self.find.restype = c_void_p
        self.display = None

    def __getattr__(self, name):
        function = ctypes.CFUNCTYPE(c_void_p)(self.find(name.encode()))
        return lambda *arguments: function(*(c_void_p(item) if isinstance(item, int) else item for item in arguments))

    def generate(self, kind):
        name = c_uint()
        getattr(self, f"glGen{kind}s")(1, byref(name))
        return name.value


@pytest.fixture(scope="module")
def gl(device):
    try:
        gl = Graphics()
    except OSError as error:
        pytest.skip(str(error))
    devices, count, ordinal = (c_void_p * 16)(), c_int(), ctypes.c_ssize_t()
    if gl.find(b"eglQueryDevicesEXT"):
        gl.eglQueryDevicesEXT(len(devices), devices, byref(count))
    for candidate in devices[: count.value]:
        ordinal.value = -1
        gl.eglQueryDeviceAttribEXT(candidate, EGL_CUDA_DEVICE, byref(ordinal))
        if ordinal.value == int(device):
            gl.display = gl.eglGetPlatformDisplayEXT(EGL_PLATFORM_DEVICE, candidate, None)
    if not gl.display:
        pytest.skip("EGL does not list the GPU")
    gl.eglInitialize(gl.display, None, None)
    gl.eglBindAPI(EGL_OPENGL_API)
    context = gl.eglCreateContext(gl.display, None, None, None)
    assert context
    gl.eglMakeCurrent(gl.display, None, None, context)
    yield gl
    gl.eglMakeCurrent(gl.display, None, None, None)
    gl.eglTerminate(gl.display)


def test_the_context_is_on_this_device(gl, device):
    assert ok(driver.cuGLGetDevices(1, driver.CUGLDeviceList.CU_GL_DEVICE_LIST_ALL)) == (1, [device])
    assert ok(runtime.cudaGLGetDevices(1, runtime.cudaGLDeviceList.cudaGLDeviceListAll)) == (1, [int(device)])
    assert list(v2.gl_get_devices_v2(1)) == [int(device)]


def fill_through_driver(buffer):
    resource = ok(driver.cuGraphicsGLRegisterBuffer(buffer, 0))
    ok(driver.cuGraphicsMapResources(1, resource, 0))
    ok(driver.cuMemcpyHtoD(ok(driver.cuGraphicsResourceGetMappedPointer(resource))[0], PIXELS, PIXELS.nbytes))
    ok(driver.cuGraphicsUnmapResources(1, [resource], 0))
    ok(driver.cuGraphicsUnregisterResource(resource))


def fill_through_runtime(buffer):
    resource = ok(runtime.cudaGraphicsGLRegisterBuffer(buffer, 0))
    ok(runtime.cudaGraphicsMapResources(1, resource, 0))
    address, size = ok(runtime.cudaGraphicsResourceGetMappedPointer(resource))
    ok(runtime.cudaMemcpy(address, PIXELS, size, runtime.cudaMemcpyKind.cudaMemcpyHostToDevice))
    ok(runtime.cudaGraphicsUnmapResources(1, [resource], 0))
    ok(runtime.cudaGraphicsUnregisterResource(resource))


def fill_through_v2(buffer):
    resource = v2.graphics_gl_register_buffer(buffer, 0)
    v2.graphics_map_resources(1, [resource], 0)
    address, size = v2.graphics_resource_get_mapped_pointer_v2(resource)
    v2.memcpy_htod_v2(address, PIXELS, size)
    v2.graphics_unmap_resources(1, [resource], 0)
    v2.graphics_unregister_resource(resource)


@pytest.mark.parametrize("fill", [fill_through_driver, fill_through_runtime, fill_through_v2])
def test_opengl_reads_what_cuda_wrote_to_a_buffer(gl, fill):
    buffer, found = gl.generate("Buffer"), np.zeros_like(PIXELS)
    gl.glBindBuffer(GL_ARRAY_BUFFER, buffer)
    gl.glBufferData(GL_ARRAY_BUFFER, PIXELS.nbytes, None, GL_DYNAMIC_COPY)
    fill(buffer)
    gl.glGetBufferSubData(GL_ARRAY_BUFFER, 0, found.nbytes, found.ctypes.data)
    assert np.array_equal(found, PIXELS)


def test_cuda_reads_what_opengl_wrote_to_a_texture(gl):
    texture, found = gl.generate("Texture"), np.zeros_like(PIXELS)
    gl.glBindTexture(GL_TEXTURE_2D, texture)
    gl.glTexStorage2D(GL_TEXTURE_2D, 1, GL_RGBA8, EDGE, EDGE)
    gl.glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, EDGE, EDGE, GL_RGBA, GL_UNSIGNED_BYTE, PIXELS.ctypes.data)
    resource = ok(driver.cuGraphicsGLRegisterImage(texture, GL_TEXTURE_2D, 0))
    ok(driver.cuGraphicsMapResources(1, resource, 0))
    array = ok(driver.cuGraphicsSubResourceGetMappedArray(resource, 0, 0))
    kind = runtime.cudaMemcpyKind.cudaMemcpyDeviceToHost
    ok(runtime.cudaMemcpy2DFromArray(found, EDGE * 4, int(array), 0, 0, EDGE * 4, EDGE, kind))
    ok(driver.cuGraphicsUnmapResources(1, resource, 0))
    ok(driver.cuGraphicsUnregisterResource(resource))
    assert np.array_equal(found, PIXELS)


def test_a_frame_passes_through_an_egl_stream_and_returns(gl, memory, stream):
    # With reuse, the consumer would keep its last frame.
    channel = gl.eglCreateStreamKHR(gl.display, (c_int * 5)(EGL_STREAM_FIFO_LENGTH, 2, EGL_SUPPORT_REUSE, 0, EGL_NONE))
    consumer = ok(driver.cuEGLStreamConsumerConnect(channel))
    producer = ok(driver.cuEGLStreamProducerConnect(channel, EDGE, EDGE))
    ok(driver.cuMemcpyHtoD(memory, PIXELS, PIXELS.nbytes))
    sent = driver.CUeglFrame(width=EDGE, height=EDGE, depth=1, pitch=EDGE * 4, planeCount=1, numChannels=4)
    sent.frame.pPitch = [memory, 0, 0]
    sent.frameType = driver.CUeglFrameType.CU_EGL_FRAME_TYPE_PITCH
    sent.eglColorFormat = driver.CUeglColorFormat.CU_EGL_COLOR_FORMAT_ARGB
    sent.cuFormat = driver.CUarray_format.CU_AD_FORMAT_UNSIGNED_INT8
    ok(driver.cuEGLStreamProducerPresentFrame(producer, sent, stream))

    resource = driver.CUgraphicsResource()
    ok(driver.cuEGLStreamConsumerAcquireFrame(consumer, resource, stream, 1_000_000))
    frame = ok(driver.cuGraphicsResourceGetMappedEglFrame(resource, 0, 0))
    assert (frame.width, frame.height, frame.pitch, frame.frameType) == (EDGE, EDGE, EDGE * 4, sent.frameType)
    assert from_device(frame.frame.pPitch[0], np.uint8, PIXELS.size) == PIXELS.ravel().tolist()
    same = ok(runtime.cudaGraphicsResourceGetMappedEglFrame(int(resource), 0, 0))
    assert (same.planeDesc[0].width, same.frame.pPitch[0].ptr) == (EDGE, frame.frame.pPitch[0])
    ok(driver.cuEGLStreamConsumerReleaseFrame(consumer, resource, stream))

    returned = driver.CUeglFrame()
    ok(driver.cuCtxSynchronize())
    ok(driver.cuEGLStreamProducerReturnFrame(producer, returned, stream))
    assert returned.frame.pPitch[0] == memory
    ok(driver.cuEGLStreamProducerDisconnect(producer))
    ok(driver.cuEGLStreamConsumerDisconnect(consumer))
    gl.eglDestroyStreamKHR(gl.display, channel)

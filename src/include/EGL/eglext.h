/* The EGL extension types that CUDA's interop headers use. */
#pragma once

typedef void *EGLImageKHR;
typedef void *EGLStreamKHR;
typedef void *EGLSyncKHR;

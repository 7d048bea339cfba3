/* The EGL type that CUDA's interop headers use, so that the build needs no graphics SDK. */
#pragma once

typedef unsigned int EGLint;

/* The VDPAU types that CUDA's interop headers use, so that the build needs no video SDK. */
#pragma once

#include <stdint.h>

typedef uint32_t VdpDevice;
typedef uint32_t VdpVideoSurface;
typedef uint32_t VdpOutputSurface;
/* A function type in VDPAU. CUDA takes only pointers to it, and Python needs a class to put one in. */
typedef unsigned long long VdpGetProcAddress;

/* The runtime's headers give these four names as macros. Each is a class in Python, so here it is a type. */
#pragma once

#include <GL/gl.h> /* which on Arm has to come before cuda_gl_interop.h */
#include <driver_types.h>

#undef cudaStreamAttrID
#undef cudaStreamAttrValue
#undef cudaKernelNodeAttrID
#undef cudaKernelNodeAttrValue

typedef cudaLaunchAttributeID cudaStreamAttrID;
typedef cudaLaunchAttributeValue cudaStreamAttrValue;
typedef cudaLaunchAttributeID cudaKernelNodeAttrID;
typedef cudaLaunchAttributeValue cudaKernelNodeAttrValue;

/* The OpenGL types that CUDA's interop headers use, so that the build needs no graphics SDK. */
#pragma once

typedef unsigned int GLenum;
typedef unsigned int GLuint;

/* On Arm, cuda_gl_interop.h includes nothing, and takes this as the sign that its caller has. */
#define GL_VERSION 0x1F02

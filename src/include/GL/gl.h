/* The OpenGL types that CUDA's interop headers use, so that the build needs no graphics SDK. */
#pragma once

typedef unsigned int GLenum;
typedef unsigned int GLuint;

/* The length of a pointer's array, as in `*f32[rows * (n + 1)]`: sums and products of integer parameters. */
#ifndef CULEAN_LENGTHS_H
#define CULEAN_LENGTHS_H

#include "launch/signatures/scanner.h"
#include "launch/signatures/signature.h"

/* Reads up to the closing bracket, and fills in the parameter's `length` and `length_text`. Returns 0 or -1. */
int cl_length_parse(cl_scanner *scan, const cl_kernel_parameters *all, cl_kernel_parameter *parameter);

/* Refuses the first array that is too short. `arguments` are those of a launch. Returns 0 or -1. */
int cl_lengths_check(const cl_kernel_parameters *all, void *const *arguments);

#endif

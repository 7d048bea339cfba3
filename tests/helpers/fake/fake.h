/* What every fake library has beside its generated functions. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* What every function returns while there is no hook. */
int fake_status;

/* Set by the tests. It gets the addresses of a call's arguments and of its zeroed return value. Without it a
   function writes something valid through each pointer to a scalar, which is all that a benchmark needs. */
void (*fake_hook)(int function, const void *const *arguments, void *result);

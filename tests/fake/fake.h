/* What every fake library has beside its generated functions. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Set by the tests. It gets the addresses of a call's arguments and of its zeroed return value. Without it a
   function writes 1 through each pointer to a scalar and succeeds, which is all that a benchmark needs. */
void (*fake_hook)(int function, const void *const *arguments, void *result);

/* Keeps a library's threads out of Python once the interpreter has begun to exit. */
#ifndef CULEAN_EXIT_GATE_H
#define CULEAN_EXIT_GATE_H

#include "platform/cpython.h"

/* Brackets the use of Python from a library's thread. False once the interpreter has begun to exit. */
bool cl_python_enter(void);
void cl_python_leave(void);
/* Must have succeeded, with the GIL held, before a library is given a way to reach cl_python_enter. */
int cl_python_watch_exit(void);

#endif

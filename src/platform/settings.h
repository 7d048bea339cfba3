/* Environment variables that turn something on or off. */
#ifndef CULEAN_SETTINGS_H
#define CULEAN_SETTINGS_H

#include "platform/cpython.h"

/* `unset` if it is unset or blank; false for zero, false, no or off; otherwise true. Needs the GIL, and no import. */
bool cl_setting(const char *name, bool unset);

#endif

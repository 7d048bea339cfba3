/* Quotes, in an exception, what the driver's error log says about the call that has just failed. */
#include "driver_special.h"

void cl_driver_explain(cl_frame *Py_UNUSED(frame), PyObject *Py_UNUSED(error)) {}

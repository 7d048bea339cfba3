/* Makes a struct class from its table. */
#ifndef CULEAN_STRUCT_CLASSES_H
#define CULEAN_STRUCT_CLASSES_H

#include "structs/structs.h"

int cl_struct_classes_ready(void);
/* Fills in what is particular to structs in a class that is about to be made ready. */
int cl_struct_class_fill(cl_class *cls);

#endif

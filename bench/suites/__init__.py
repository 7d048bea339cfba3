"""One file for each table of figures. The names of those that need a GPU end in `_gpu`."""

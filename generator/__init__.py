"""Turns CUDA's headers and the files in api/ into the tables that the engine runs."""

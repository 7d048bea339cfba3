"""With culean installed, `cuda.bindings` is an extension module that imports it."""

hiddenimports = ["culean"]

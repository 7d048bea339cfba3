"""Makes one typed description of a library out of its headers and its table."""

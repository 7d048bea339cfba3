"""The API that raises exceptions and takes handles as ints."""

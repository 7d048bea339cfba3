"""What `compile` is made of. Only `cache` and `witnesses` are needed for a program that is in the cache."""

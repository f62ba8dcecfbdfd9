"""One module a format. Each is a `Reader`, as data/sources.py defines it."""

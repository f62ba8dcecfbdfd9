"""One module a format. Each has `LAYOUT`, `recognises(files)` and `read(files, options)`."""

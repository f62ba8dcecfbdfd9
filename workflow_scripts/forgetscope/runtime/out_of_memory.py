"""Telling a full GPU from other faults."""

import re

# Only PyTorch's own allocator raises a type of its own. CUDA's libraries just name a status, and
# a convolution that found no room for any of cuDNN's engines says that it found no engine.
SIGNS = re.compile("OutOfMemoryError|out of memory|_ALLOC(ATION)?_FAILED|unable to find an engine")


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, RuntimeError) and bool(SIGNS.search(repr(error)))

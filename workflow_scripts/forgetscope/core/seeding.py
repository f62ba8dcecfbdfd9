"""Random numbers that depend on a key alone, never on what was drawn before."""

import hashlib

import numpy as np


def seed_of(*key: int | str) -> int:
    text = "/".join(map(str, key))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def numpy_stream(*key: int | str) -> np.random.Generator:
    return np.random.default_rng(seed_of(*key))

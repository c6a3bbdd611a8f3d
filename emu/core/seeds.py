"""Derives independent seeds from a run's seed.

Each user of random numbers has a seed of its own, so a draw in one place never changes the draws in another. The seeds
are the same on every platform and Python version.
"""

from hashlib import blake2b


def derive_seed(seed: int, *purpose: int | str) -> int:
    """A 62-bit number that depends only on the seed and the purpose."""
    digest = blake2b(repr((seed, *purpose)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 2

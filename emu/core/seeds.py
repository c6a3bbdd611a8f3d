"""Seeded randomness that is the same on every platform and Python version."""

from hashlib import blake2b


def derive_seed(seed: int, *purpose: int | str) -> int:
    """A 62-bit number that depends on the seed and the purpose alone, so one draw never disturbs another."""
    digest = blake2b(repr((seed, *purpose)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 2

"""Random numbers for the hot path: Park and Miller's generator, whose products fit in 64 bits.

The same seed gives the same numbers on every platform, compiled or not. Each call takes exactly one step, so adding or
reordering a call changes every seeded result that follows.
"""

from typing import Final

from mypy_extensions import i64

_MODULUS: Final = 2_147_483_647
_MULTIPLIER: Final = 48_271


class Rng:
    def __init__(self, seed: int) -> None:
        self._state: i64 = seed % (_MODULUS - 1) + 1

    def uniform(self) -> float:
        """A number between 0 and 1, excluding both."""
        self._state = self._state * _MULTIPLIER % _MODULUS
        return float(self._state) / _MODULUS

    def below(self, bound: i64) -> i64:
        """An integer from 0 up to, but not including, `bound`."""
        self._state = self._state * _MULTIPLIER % _MODULUS
        return self._state * bound >> 31

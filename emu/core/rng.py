"""Random draws for the hot path: Park and Miller's generator, whose products fit in 64 bits."""

from typing import Final

from mypy_extensions import i64

_MODULUS: Final = 2_147_483_647
_MULTIPLIER: Final = 48_271


class Rng:
    def __init__(self, seed: int) -> None:
        self._state: i64 = seed % (_MODULUS - 1) + 1

    def uniform(self) -> float:
        self._state = self._state * _MULTIPLIER % _MODULUS
        return float(self._state) / _MODULUS

    def below(self, bound: i64) -> i64:
        self._state = self._state * _MULTIPLIER % _MODULUS
        return self._state * bound >> 31

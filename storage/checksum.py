"""A checksum that is a sum over elements, so that any partition of a dataset gives the same one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_WORDS_AT_ONCE = 1 << 14  # the temporaries stay in cache

# The constants of the SplitMix64 generator.
_INCREMENT = 0x9E3779B97F4A7C15
_ROUNDS = ((30, np.uint64(0xBF58476D1CE4E5B9)), (27, np.uint64(0x94D049BB133111EB)))
_LAST_SHIFT = 31
_RAMP = np.arange(_WORDS_AT_ONCE, dtype=np.uint64) * np.uint64(_INCREMENT)


def checksum(values: NDArray[Any], first: int) -> int:
    """The share of contiguous little-endian values that start at flat index `first` of their dataset.

    Shares add modulo 2**64. The hash is one-to-one in an element's bits, so no change to one goes unseen.
    """
    word_size = min(values.itemsize, 8)
    words = values.reshape(-1).view(f"<u{word_size}")
    first = int(first) * (values.itemsize // word_size)
    total = 0
    for start in range(0, words.size, _WORDS_AT_ONCE):
        bits = words[start : start + _WORDS_AT_ONCE]
        mixed = _RAMP[: bits.size] + np.uint64((first + start + 1) * _INCREMENT % 2**64)
        mixed += bits
        for shift, multiplier in _ROUNDS:
            mixed ^= mixed >> shift
            mixed *= multiplier
        mixed ^= mixed >> _LAST_SHIFT
        total += int(mixed.sum())
    return total % 2**64

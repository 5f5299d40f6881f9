"""Numbers between 0 and 1 that depend on a key and a counter alone, never on who asks or in what order."""

from __future__ import annotations

import hashlib
from functools import cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from motes.backend.marks import Flat, Number, formula, helper
from motes.backend.vocabulary import at_most, sqrt

_QUANTILES = 4096
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_SHIFTS = np.uint64(30), np.uint64(27), np.uint64(31), np.uint64(12)


def stream_key(seed: int, *names: object) -> int:
    """A key of 63 bits for one use of the seed."""
    digest = hashlib.blake2b(repr((seed, *names)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1


@formula
def _mixed(bits: Number) -> Number:
    """The output function of SplitMix64."""
    bits = (bits ^ (bits >> _SHIFTS[0])) * _MIXERS[0]
    bits = (bits ^ (bits >> _SHIFTS[1])) * _MIXERS[1]
    return bits ^ (bits >> _SHIFTS[2])


@helper
def _bits(key: int, counter: int) -> Number:
    """The counter is mixed before the key joins it, so streams are not shifts of each other."""
    return _mixed(_mixed(np.uint64(counter) * _GOLDEN) + np.uint64(key))


@helper
def uniform(key: int, counter: int) -> Number:
    """Never 0 or 1."""
    return (np.float64(np.int64(_bits(key, counter) >> _SHIFTS[3])) + 0.5) * 2.0**-52


@helper
def branch(key: int, counter: int) -> Number:
    """The key of a stream of its own, for each counter."""
    return np.int64(_bits(key, counter) >> np.uint64(1))


@helper
def radical_inverse(counter: int, base: int) -> Number:
    """Van der Corput's sequence: the counter's digits, mirrored behind the point."""
    mirrored, scale = 0, 1
    while counter > 0:
        rest = counter // base
        mirrored, scale, counter = mirrored * base + counter - rest * base, scale * base, rest
    return np.float64(mirrored) / np.float64(scale)


@helper
def between(table: Flat, at: int, fraction: Number) -> Number:
    return table[at] + fraction * (table[at + 1] - table[at])


@cache
def normal_table() -> NDArray[np.float64]:
    """Distances from the mean, at even steps in the eighth root of the share that lies beyond them."""
    roots = np.arange(_QUANTILES + 2).clip(1, _QUANTILES) / _QUANTILES
    return -np.array(list(map(NormalDist().inv_cdf, roots**8 / 2)))


@helper
def normal_quantile(share: Number, table: Flat) -> Number:
    """Within 1e-6 out to five deviations, and several times as fast as the exact function."""
    beyond = 2.0 * at_most(share, 1.0 - share)
    place = sqrt(sqrt(sqrt(beyond))) * _QUANTILES
    # A branch on the sign would be mispredicted half the time.
    return (1 - 2 * (share < 0.5)) * between(table, int(place), place - int(place))

"""The lanes' own elementary functions and table look-ups, against NumPy."""

import numpy as np

from motes.backend.choice import open_device
from motes.backend.elementary import cos, exp, sin
from motes.backend.marks import driver
from motes.backend.tables import add_four, element, four, whole

COUNT = 4096


@driver
def _words(trace, _, x, places, table, sums, results):
    for _ in trace.items():
        for at in trace.range(0, COUNT, trace.width):
            value, place = x.load(at, trace.width), whole(places.load(at, trace.width))
            found = four(table, place, 2)
            add_four(sums, place, 1, found)
            for row, result in enumerate((exp(value), sin(value), cos(value), element(table, place), *found)):
                results[row * COUNT + at] = result


def test_lanes_agree_with_numpy():
    random = np.random.default_rng(0)
    x, places, table = random.uniform(-700, 700, COUNT), random.uniform(0, 9, COUNT), random.normal(size=14)
    sums, results = np.zeros(14), np.zeros((8, COUNT))
    open_device("cpu", 1).bind_driver(_words, None, x, places, table, sums, results, waves=[1])(1)
    np.testing.assert_allclose(results[0], np.exp(x), rtol=1e-15)
    np.testing.assert_allclose(results[1:3], [np.sin(x), np.cos(x)], rtol=0, atol=1e-15)
    read = places.astype(int) + np.array([0, 2, 3, 4, 5])[:, None]
    np.testing.assert_array_equal(results[3:], table[read])
    np.testing.assert_allclose(sums, np.bincount((read[1:] - 1).ravel(), table[read[1:]].ravel(), 14))

"""A plasma that a rebalance replaces must go at once: the collector does not know how large it is."""

import gc
import weakref

import pytest

from support import simulate
from wall_support import busy


def with_window():
    deck = busy([24])
    deck["grid"] |= {"boundaries": "absorbing", "window": {"start": "0.3 / wp"}}
    laser = {"wavelength": "4 * skin", "a0": 0.1, "intensity_fwhm": "1 / wp", "peak_time": "3 / wp"}
    deck["lasers"] = {"rear": laser | {"wall": "x_lower"}}
    return deck


def with_supply():
    deck = busy([24], "electrostatic")
    deck["grid"]["boundaries"][0][0]["potential"] = "(1 V) * wp * t"
    return deck


@pytest.mark.parametrize("deck", [with_window, with_supply])
def test_a_replaced_plasma_goes_without_the_collector(deck):
    simulation = simulate(deck(), "cpu", 4)
    gc.disable()
    try:
        old = simulation._model.plasma
        parts = [
            old,
            old.fields,
            old.migration,
            old.walls,
            *(each.particles for each in old.species.values()),
        ]
        parts = list(map(weakref.ref, parts))
        old = simulation._model.plasma = None
        assert [each() for each in parts if each()] == []
    finally:
        gc.enable()

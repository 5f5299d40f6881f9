"""What a run says of settings and results that are not to be trusted."""

import warnings

import pytest

from motes.deck.load import load_deck
from motes.solver.assembly import make_plan
from motes.solver.model import SimulationError

from cyclone import changed, cyclone, finished, small, turbulent

SOUND = small(markers={"count": 2**14})


def warnings_of(deck):
    return make_plan(load_deck(deck), 1).warnings


@pytest.mark.parametrize("deck", [SOUND, cyclone()], ids=["small", "shipped"])
def test_a_sound_deck_draws_none(deck):
    assert warnings_of(deck) == []


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"time": {"dt": 0.3}}, "a step above 0.26"),
        (
            {"fields": {"filter_width": "off"}, "markers": {"count": 10**6}},
            "without the filter, a step above",
        ),
        ({"time": {"dt": 0.25}, "profiles": {"kind": "tanh", "centre": 0.8}}, "a step above 0.22"),
        ({"markers": {"count": 2001}}, "Use 8,800 or more"),
        ({"markers": {"ring_points": 2}}, "k_theta rho = 0.28. Use 4"),
        ({"equilibrium": {"safety_factor": 0.5}, "time": {"dt": 0.05}}, "so tilted"),
    ],
)
def test_each_doubt_has_its_warning(changes, words):
    (warning,) = warnings_of(changed(SOUND, **changes))
    assert words in warning


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, "too short to fit"),
        ({"time": {"steps": 30}}, "has not settled"),
        ({"time": {"steps": 30}, "fields": {"filter_width": "off"}}, "looks numerical"),
    ],
)
def test_a_fit_is_doubted_at_the_end(changes, words):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        finished(small(**changes))
    assert [words in str(each.message) for each in caught] == [True]


def test_turbulence_that_is_mostly_noise_is_doubted():
    with pytest.warns(UserWarning, match="the work of noise is .* Use more markers"):
        finished(
            turbulent(
                markers={"count": 200}, perturbation={"amplitude": 0.01}, time={"dt": 0.05, "steps": 20}
            )
        )


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
def test_a_potential_beyond_floating_point_stops_the_run():
    deck = small(fields={"filter_width": "off"}, markers={"count": 8}, time={"steps": 2000, "dt": 1})
    with pytest.raises(SimulationError, match="beyond floating point"):
        finished(deck)

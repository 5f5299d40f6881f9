import warnings

import numpy as np
import pytest

import motes
from motes.deck.load import load_deck
from motes.deck.source import read_source

from short_examples import EXAMPLES, shortened


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_example_loads_and_says_what_it_is(name):
    assert not load_deck(read_source(EXAMPLES[name])).warnings
    assert EXAMPLES[name].read_text().startswith("# ")


@pytest.mark.validation
@pytest.mark.parametrize("name", EXAMPLES)
def test_every_example_runs_and_gives_finite_numbers_with_units(name, tmp_path):
    (tmp_path / "deck.yaml").write_text(shortened(name))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # A shortened deck is coarse.
        run = motes.run(tmp_path / "deck.yaml", tmp_path / "run", device="cpu", threads=1)
    assert run.summary["status"] == "finished"
    assert run.history["step"][-1] == run.summary["step"] > 0
    for table in (run.history, run.escapers, run.orbits, *map(run.particles, run.species)):
        for column, values in table.items():
            assert isinstance(run.unit(column), str)
            assert column == "group" or np.isfinite(values).all(), column

import pytest

DECK = """\
model: electromagnetic
grid: {cells: [32], size: [32 um]}
time: {steps: 12}
species:
  electrons: {particle: electron, density: 1e23, temperature: 2 keV, per_cell: 8}
background: matching
output:
  checkpoints: {every: 1000000}
"""


@pytest.fixture
def deck(tmp_path, monkeypatch):
    """A tiny real deck, alone in the working directory."""
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "tiny.yaml"
    path.write_text(DECK)
    return path

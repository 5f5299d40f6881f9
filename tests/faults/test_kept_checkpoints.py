"""What any release has written, every later one resumes. `keep_checkpoints.py` makes the files."""

import json
import lzma

import h5py
import pytest

import motes
from motes.deck.load import SCHEMAS
from motes.storage.checkpoint import FORMAT_VERSION
from motes.storage.history import read_history

from fault_runs import DECKS, KEPT

FILES = sorted(KEPT.glob("*/*.h5.xz"))
JUDGED = ("time", "kinetic_energy", "potential_energy", "electric_energy", "magnetic_energy", "field_energy")


def test_every_model_has_one_of_todays_format():
    assert {deck["model"] for deck in DECKS.values()} == set(SCHEMAS)
    assert {KEPT / f"format_{FORMAT_VERSION}" / f"{name}.h5.xz" for name in DECKS} <= set(FILES)


@pytest.mark.parametrize("file", FILES, ids=lambda file: str(file.relative_to(KEPT)))
def test_a_kept_checkpoint_goes_on_as_its_run_did(file, tmp_path):
    unpacked = tmp_path / "unpacked"
    unpacked.write_bytes(lzma.decompress(file.read_bytes()))
    with h5py.File(unpacked) as checkpoint:
        header = json.loads(checkpoint["header"][...].tobytes())
    (tmp_path / "checkpoints").mkdir()
    unpacked.rename(tmp_path / f"checkpoints/step_{header['step']}.h5")
    (tmp_path / "deck.yaml").write_text(header["metadata"]["deck"])

    found = motes.resume(tmp_path, device="cpu").history
    expected = read_history(file.with_suffix("").with_suffix(".csv"))
    later = expected["step"] >= header["step"]
    assert found["step"].tolist() == expected["step"][later].tolist()
    for name in expected:
        if name in JUDGED or name.endswith(("_count", "_escaped")):
            # On another CPU, gravity's far forces differ by the rounding of single precision.
            assert found[name] == pytest.approx(expected[name][later], rel=1e-5, abs=0), name

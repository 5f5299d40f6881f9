"""Adds the checkpoints of today's format to `kept/`: PYTHONPATH=tests python tests/faults/keep_checkpoints.py

Each comes with the history that the run went on to write. Those that are there already are never replaced.
"""

import lzma
import shutil
import tempfile
from pathlib import Path

from motes.storage.checkpoint import FORMAT_VERSION

from fault_runs import DECKS, KEPT, STEPS, go_on


def keep(deck, stem):
    with tempfile.TemporaryDirectory() as folder:
        go_on(deck, folder, f"output={{checkpoints: {{every: {STEPS // 2}}}}}")
        checkpoint = Path(folder, "checkpoints", f"step_{STEPS // 2}.h5")
        shutil.copy(Path(folder, "history.csv"), stem.with_suffix(".csv"))
        stem.with_suffix(".h5.xz").write_bytes(lzma.compress(checkpoint.read_bytes()))


if __name__ == "__main__":
    for name, deck in DECKS.items():
        stem = KEPT / f"format_{FORMAT_VERSION}" / name
        if not stem.with_suffix(".h5.xz").exists():
            stem.parent.mkdir(parents=True, exist_ok=True)
            keep(deck, stem)
            print(f"Wrote {stem}.h5.xz")

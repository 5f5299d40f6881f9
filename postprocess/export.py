"""What the formats of `motes export` share."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from motes.deck.errors import InputError
from motes.postprocess.openpmd import DamagedSnapshotError, SnapshotFile
from motes.postprocess.run import open_run, require_snapshots
from motes.storage.directory import RunDirectory


def export_snapshots(
    place: RunDirectory, folder: Path, convert: Callable[[SnapshotFile, int], Iterable[Path]]
) -> Iterator[Path]:
    """Gives each file once it is written. Damaged snapshots are an error after the sound ones are done."""
    require_snapshots(place.path, open_run(place.path).steps)
    problems = []
    for step, source in place.snapshot_files().items():
        try:
            with SnapshotFile(source, step) as snapshot:
                written = list(convert(snapshot, step))
        except DamagedSnapshotError as error:
            problems.append(str(error))
        except OSError as error:
            raise InputError(f"The exported files cannot be written in {folder}: {error}") from error
        else:
            yield from written
    if problems:
        raise DamagedSnapshotError("\n".join(problems))

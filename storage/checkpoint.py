"""The whole state of a run in one checksummed file, which any number of ranks can verify and read."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from motes.comm.communicator import Communicator, mark_shared
from motes.comm.distinct import distinct
from motes.deck.errors import InputError
from motes.storage.checksum import checksum
from motes.storage.directory import RunDirectory
from motes.storage.layout import Layout, agree_on_layouts, slices
from motes.storage.parts import Part, held_by_root
from motes.storage.writer import new_file

if TYPE_CHECKING:
    import h5py

FORMAT_VERSION = 1

# What h5py makes of HDF5's errors depends on where in the file the damage lies.
_SIGNS_OF_DAMAGE = (OSError, KeyError, ValueError, TypeError, RuntimeError)


class Checkpoint:
    """An open checkpoint. No call is collective."""

    def __init__(self, path: Path, file: h5py.File, header: Mapping[str, Any]) -> None:
        self.path = path
        self.step: int = header["step"]
        self.metadata: dict[str, Any] = header["metadata"]
        self._file = file
        self._layouts = _layouts_in(header)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    def __contains__(self, name: str) -> bool:
        return name in self._layouts

    def __iter__(self) -> Iterator[str]:
        return iter(self._layouts)

    def shape(self, name: str) -> tuple[int, ...]:
        return self._layouts[name].shape

    def read_box(self, name: str, start: Sequence[int], shape: Sequence[int]) -> NDArray[Any]:
        whole = self.shape(name)
        lower = np.array(start, np.int64)
        upper = lower + np.array(shape, np.int64)
        # Slicing would clip the box without a word.
        if not len(start) == len(shape) == len(whole) or np.any(
            (lower < 0) | (upper < lower) | (upper > whole)
        ):
            raise IndexError(f"{name} has shape {whole}, and so no box of {tuple(shape)} at {tuple(start)}")
        values: NDArray[Any] = self._file["state"][name][slices(lower, upper)]
        return values

    def read(self, name: str) -> NDArray[Any]:
        return self.read_rows(name, 0, self.shape(name)[0])

    def read_rows(self, name: str, start: int, stop: int) -> NDArray[Any]:
        row_shape = self.shape(name)[1:]
        return self.read_box(name, (start, *(0 for _ in row_shape)), (stop - start, *row_shape))


def write_checkpoint(
    ranks: Communicator,
    directory: Path,
    step: int,
    metadata: Mapping[str, Any],
    parts: Mapping[str, Part],
    keep: int,
) -> Path:
    """Write the step's file, then remove all but the `keep` newest up to it. Collective."""
    if keep < 1:
        raise ValueError("at least one checkpoint must be kept")
    run = RunDirectory(directory)
    path = run.checkpoint_file(step)
    state = agree_on_layouts(ranks, parts)
    header = ranks.broadcast(_encode_header(step, metadata, state))
    layouts = {
        "header": Layout(header.dtype, header.shape),
        "checksums": Layout(np.dtype("<u8"), (1 + len(parts),)),
        **{f"state/{name}": layout for name, layout in state.items()},
    }

    def annotate(file: h5py.File) -> None:
        file.attrs["format_version"] = np.uint32(FORMAT_VERSION)

    with new_file(ranks, path, layouts, annotate) as writer:
        shares = [writer.write("header", held_by_root(ranks.rank, header), summed=True)]
        shares += [writer.write(f"state/{name}", part, summed=True) for name, part in parts.items()]
        writer.write("checksums", held_by_root(ranks.rank, _add_shares(ranks, shares)))

    def remove_oldest() -> None:
        for old in [file for number, file in run.checkpoint_files().items() if number <= step][:-keep]:
            old.unlink()

    ranks.from_root(remove_oldest)
    return path


def newest_sound_checkpoint(
    ranks: Communicator, directory: Path, warn: Callable[[str], None]
) -> Checkpoint | None:
    """The newest checkpoint that verifies, or None if the run has no checkpoint files. Collective."""
    run = RunDirectory(directory)
    files = ranks.from_root(run.checkpoint_files)
    if not files:
        return None
    for step, path in reversed(files.items()):
        try:
            return _open_verified(ranks, path, step)
        except _DamageError as damage:
            warn(f"{path} is damaged and cannot be used: {damage}")
    names = ", ".join(path.name for path in files.values())
    raise mark_shared(InputError(f"{run.checkpoints} holds no sound checkpoint (damaged: {names})"))


class _DamageError(Exception):
    """Raised on all ranks, with the cause."""


def _encode_header(step: int, metadata: Mapping[str, Any], state: Mapping[str, Layout]) -> NDArray[np.uint8]:
    datasets = [{"name": name, "dtype": each.dtype.str, "shape": each.shape} for name, each in state.items()]
    text = json.dumps({"step": step, "datasets": datasets, "metadata": metadata}, default=_plain)
    return np.frombuffer(text.encode(), np.uint8)


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a checkpoint's metadata cannot hold a {type(value).__name__}")


def _layouts_in(header: Mapping[str, Any]) -> dict[str, Layout]:
    return {
        each["name"]: Layout(np.dtype(each["dtype"]), tuple(each["shape"])) for each in header["datasets"]
    }


def _add_shares(ranks: Communicator, shares: Sequence[int]) -> NDArray[np.uint64]:
    return ranks.sum(np.array([share % 2**64 for share in shares], np.uint64))


def _open_verified(ranks: Communicator, path: Path, step: int) -> Checkpoint:
    import h5py

    file = cause = None
    try:
        with ranks.together():
            try:
                file = h5py.File(path, "r", locking=False)
                _check_version(file, path)
                header, expected = _read_header(file, step)
                shares = _read_shares(ranks, file, _layouts_in(header))
            except InputError:
                raise
            except _SIGNS_OF_DAMAGE as error:
                cause = str(error.args[-1] if error.args else type(error).__name__)
        if causes := distinct(ranks, [] if cause is None else [cause]):
            raise _DamageError(causes[0])
        wrong = ranks.max((_add_shares(ranks, shares) != expected).astype(np.int64))
        if names := [name for name, is_wrong in zip(_layouts_in(header), wrong, strict=True) if is_wrong]:
            others = f" and {len(names) - 1} more" if len(names) > 1 else ""
            raise _DamageError(f"wrong checksum of {names[0]}{others}")
    except BaseException:
        if file is not None:
            file.close()
        raise
    return Checkpoint(path, file, header)


def _check_version(file: h5py.File, path: Path) -> None:
    version = int(file.attrs["format_version"])
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, but this motes reads only up to {FORMAT_VERSION}. "
            "Resume with the motes that wrote it, or a later one."
        )


def _read_header(file: h5py.File, step: int) -> tuple[dict[str, Any], NDArray[np.uint64]]:
    """The header, once it is known to describe this file, and the checksums of the state."""
    text, checksums = file["header"][...], file["checksums"][...]
    if [checksum(text, 0)] != checksums.reshape(-1)[:1].tolist():
        raise ValueError("wrong checksum of the header")
    header = json.loads(text.tobytes())
    if header["step"] != step:
        raise ValueError(f"it holds step {header['step']}")
    layouts = _layouts_in(header)
    if checksums.shape != (1 + len(layouts),):
        raise ValueError("the list of checksums has the wrong length")
    for name, layout in layouts.items():
        dataset = file.get(f"state/{name}")
        if not hasattr(dataset, "shape") or Layout(dataset.dtype, dataset.shape) != layout:
            raise ValueError(f"{name} is missing, or not of the type and shape that the header gives")
    return header, checksums[1:]


def _read_shares(ranks: Communicator, file: h5py.File, layouts: Mapping[str, Layout]) -> list[int]:
    """This rank's share of each dataset's checksum."""
    shares = []
    for number, (name, layout) in enumerate(layouts.items()):
        dataset = file["state"][name]
        # The turn moves on with each dataset, or rank 0 would read all the small ones.
        turn = slice((ranks.rank - number) % ranks.size, None, ranks.size)
        lower, upper = layout.blocks()
        own = zip(lower[turn], upper[turn], strict=True)
        shares.append(sum(checksum(dataset[slices(low, high)], layout.flat_index(low)) for low, high in own))
    return shares

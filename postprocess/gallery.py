"""The plots folder, which users may keep their own files in."""

from __future__ import annotations

import io
import re
from pathlib import Path
from typing import TYPE_CHECKING

from motes.storage.signature import signature, signed_pictures

if TYPE_CHECKING:
    from motes.postprocess.drawing import Picture

_DOTS_PER_INCH = 130


class Gallery:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.written: list[Path] = []
        folder.mkdir(exist_ok=True)

    def save(self, picture: Picture) -> bytes:
        """Write a picture under a safe name of its own, and return the PNG or GIF."""
        stem, suffix = re.sub(r"[^A-Za-z0-9_+-]", "_", picture.name)[:96], picture.format
        taken = {path.name.lower() for path in self.written}  # some file systems ignore case
        path, copies = self._folder / f"{stem}.{suffix}", 1
        while path.name.lower() in taken:
            copies += 1
            path = self._folder / f"{stem}_{copies}.{suffix}"
        if picture.animation is None:
            png = io.BytesIO()
            picture.figure.savefig(
                png,
                format="png",
                dpi=_DOTS_PER_INCH,
                bbox_inches="tight",
                metadata={"Comment": signature(path)},
            )
            image = png.getvalue()
        else:
            image = picture.animation.gif(picture.figure, signature(path))
        path.write_bytes(image)
        self.written.append(path)
        return image

    def remove_stale(self) -> None:
        """Remove what an earlier gallery wrote and this one did not."""
        for path in set(signed_pictures(self._folder)) - set(self.written):
            path.unlink()

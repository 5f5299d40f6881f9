"""Pictures that move, as GIF."""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

FEWEST_FRAMES, MOST_FRAMES = 8, 80
_DOTS_PER_INCH = 90
_MILLISECONDS = 6000, 300  # for all the frames, and at most for one
_PAUSE = 1200  # at the last


@dataclass(frozen=True)
class Animation:
    """The figure is drawn once. Then only the artists that `show` has changed are drawn, for each frame."""

    clock: Axes  # whose title tells the time
    labels: Sequence[str]
    artists: Sequence[Artist]
    show: Callable[[int], None]

    def gif(self, figure: Figure, comment: str) -> bytes:
        canvas: Any = FigureCanvasAgg(figure)  # whose methods have no types
        figure.set_dpi(_DOTS_PER_INCH)
        self.clock.title.set_text(self.labels[-1])
        borders = [spine for each in self.artists if each.axes for spine in each.axes.spines.values()]
        moving = [*self.artists, *borders, self.clock.title]

        def image() -> Image.Image:
            return Image.frombytes("RGBA", canvas.get_width_height(), bytes(canvas.buffer_rgba())).convert(
                "RGB"
            )

        canvas.draw()
        # One palette for all, or the colours would flicker. A colour bar holds every colour of its map.
        palette = image().quantize(256, Image.Quantize.MAXCOVERAGE)
        figure.set_layout_engine("none")
        for artist in moving:
            artist.set_animated(True)
        canvas.draw()
        background, frames = canvas.copy_from_bbox(figure.bbox), []
        for index, label in enumerate(self.labels):
            self.show(index)
            self.clock.title.set_text(label)
            canvas.restore_region(background)
            for artist in moving:
                figure.draw_artist(artist)
            frames.append(image().quantize(palette=palette, dither=Image.Dither.NONE))
        durations = [min(_MILLISECONDS[0] // len(frames), _MILLISECONDS[1])] * (len(frames) - 1) + [_PAUSE]
        gif = io.BytesIO()
        frames[0].save(
            gif, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0, comment=comment
        )
        return gif.getvalue()

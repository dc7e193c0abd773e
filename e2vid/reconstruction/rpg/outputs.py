"""rpg_e2vid's folder, and its window."""

import logging
from collections.abc import Generator, Iterable
from typing import TYPE_CHECKING, Any

from e2vid.reconstruction.event_picture import side_by_side
from e2vid.reconstruction.schedule import seconds_text
from e2vid.reconstruction.writers.folders import PngFolder, png_bytes, write_whole

if TYPE_CHECKING:
    from e2vid.reconstruction.rpg.frames import Pictures

logger = logging.getLogger(__name__)


class RpgFolder(PngFolder):
    """Frames numbered by the events read so far, their previews in `events/`, and 18 decimals."""

    def encode(self, pictures: Any) -> Any:
        number, image, events = pictures
        return number, png_bytes(image), None if events is None else png_bytes(events)

    def write(self, t_us: int, encoded: Any) -> None:
        number, image, events = encoded
        if events is not None:
            (self.path / "events").mkdir(exist_ok=True)
            write_whole(self.path / "events" / f"events_{number:010d}.png", events)
        self.add(number, seconds_text(t_us) + "0" * 12, image)


def displayed(
    frames: Iterable[tuple[int, Pictures]], border: int, wait_ms: int
) -> Generator[tuple[int, Pictures]]:
    """Show each frame in a window as it passes. Closing the window does not stop the run."""
    # Matplotlib, because OpenCV's headless build has no windows.
    from matplotlib import pyplot

    figure = pyplot.figure("Reconstruction")
    has_window = figure.canvas.required_interactive_framework is not None
    if has_window:
        figure.show()
    else:
        logger.warning("--display needs a screen and a toolkit such as Tk; going on without it")
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    inside = (slice(border, -border or None),) * 2
    try:
        for t_us, pictures in frames:
            if has_window and pyplot.fignum_exists("Reconstruction"):
                shown = pictures.image[inside]
                if pictures.events is not None:
                    shown = side_by_side(pictures.events[inside], shown)
                if not axes.images:
                    axes.imshow(shown, cmap="gray", vmin=0, vmax=255)
                axes.images[0].set_data(shown)
                figure.canvas.draw_idle()
                figure.canvas.start_event_loop(max(wait_ms, 0) / 1000 or 1e-3)
            yield t_us, pictures
    finally:
        pyplot.close(figure)

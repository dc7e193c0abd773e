"""What the page should show now. A slow page misses pictures, and holds nothing up."""

import io
import math
import threading
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from PIL import Image

# None, darker and brighter. Both colours stand out on the light page and on the dark one.
_EVENT_COLOURS = [0, 0, 0, 232, 88, 72, 58, 130, 240]


@dataclass(eq=False)
class Picture:
    events: np.ndarray  # (H, W) uint8: 0 for no event, 1 for darker, 2 for brighter
    image: np.ndarray  # (H, W) uint8
    since: float  # the `time.monotonic` from which its delay counts

    def for_page(self, width: int) -> tuple[bytes, bytes]:
        """No wider than they are drawn, which spares the link and most of the browser's work."""
        events, image = self.events, self.image
        if (scale := width / image.shape[1]) < 1:
            size = width, math.ceil(scale * len(image))
            image = cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)
            at = np.flatnonzero(events != 0)  # moved one by one, so that a lone event still shows
            y, x = (np.array(np.divmod(at, events.shape[1])) * scale).astype(np.intp)
            events = np.zeros_like(image)
            events[y, x] = self.events.take(at)
        coloured = Image.fromarray(events)
        coloured.putpalette(_EVENT_COLOURS)
        return (
            _encoded(coloured, "PNG", bits=2, transparency=0, compress_level=1),
            _encoded(Image.fromarray(image), "JPEG", quality=90),
        )

    def lossless(self) -> bytes:
        return _encoded(Image.fromarray(self.image), "PNG")


def _encoded(image: Image.Image, format: str, **options: int) -> bytes:
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


class Screen:
    """The latest picture and facts, shared between threads."""

    def __init__(self) -> None:
        self.picture: Picture | None = None
        self.facts: dict[str, Any] = {}
        self._changed = threading.Condition()

    def show(self, picture: Picture | None = None, **facts: Any) -> None:
        with self._changed:
            self.picture, self.facts = picture or self.picture, self.facts | facts
            self._changed.notify_all()

    def after(
        self, picture: Picture | None, facts: dict[str, Any], timeout_s: float
    ) -> tuple[Picture | None, dict[str, Any]]:
        """What it shows, once that differs from these or the time is up."""
        with self._changed:
            self._changed.wait_for(
                lambda: self.picture is not picture or self.facts != facts, timeout_s
            )
            return self.picture, self.facts

"""A recording as a sequence of pictures."""

import math
from collections.abc import Generator, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from e2vid.events import Events
from e2vid.models.files import load_model
from e2vid.models.network import Network
from e2vid.reconstruction.event_picture import EventPicture, side_by_side
from e2vid.reconstruction.hot_pixels import hot_pixel_mask, without_pixels
from e2vid.reconstruction.output import Output
from e2vid.reconstruction.progress import with_progress
from e2vid.reconstruction.read_ahead import read_ahead
from e2vid.reconstruction.reconstructor import Reconstructor
from e2vid.reconstruction.schedule import (
    DEFAULT_FPS,
    EveryNEvents,
    Rate,
    Schedule,
    Span,
    Tick,
    TimeJump,
    Times,
    seconds_text,
    with_ticks,
)
from e2vid.reconstruction.tone import MEMORY_US, PERIOD_US, ToneMap
from e2vid.recordings import Frame, Recording, open_recording


class Video:
    """The frames of one recording, made as they are asked for.

        for t_us, image in Video("drive.raw", fps=60): ...
        Video("drive.raw").save("drive.mp4")

    An image is (H, W) and shows every event up to its time.

    Args:
        fps: frames for each second of the recording; by default 30 times `slow_motion`.
        times_us: instead, one frame at each of these ascending times.
        every_n_events: instead, a frame after every so many events.
        slow_motion: a saved video plays this many times slower than the recording.
        start_s, end_s: only the frames after and up to these seconds from the first event.
        warm_up_s: the network sees this much before `start_s`, and nothing earlier.
        clock_offset_us: added to the recording's clock to give that of `times_us` and the frames.
        hot_pixels: pixels to ignore: a file of `x,y` lines, an (H, W) mask, or "auto".
        show_events: images are (H, 2W, 3) RGB, with the events since the last frame on the left.
        tone, contrast, gamma: as for `ToneMap`; the tone "none" keeps the network's values.
        bits: 8 for uint8 images, 16 for uint16.
        model, events_per_pixel, device: as for `Reconstructor`.
    """

    def __init__(
        self,
        recording: str | Path | Recording,
        model: str | Path | Network = "default",
        *,
        fps: float | None = None,
        times_us: ArrayLike | None = None,
        every_n_events: int | None = None,
        slow_motion: float = 1,
        start_s: float | None = None,
        end_s: float | None = None,
        warm_up_s: float = 1,
        clock_offset_us: int = 0,
        hot_pixels: str | Path | np.ndarray | None = None,
        show_events: bool = False,
        tone: str = "auto",
        contrast: float = 1,
        gamma: float = 1,
        bits: int = 8,
        events_per_pixel: float | None = None,
        device: str = "cpu",
    ) -> None:
        if not 0 < slow_motion < math.inf:
            raise ValueError(f"slow motion must be a factor above 0, not {slow_motion}")
        for name, seconds in {"start": start_s, "end": end_s, "warm-up": warm_up_s}.items():
            if seconds is not None and not 0 <= seconds < 1e12:
                raise ValueError(f"the {name} must be a number of seconds from 0, not {seconds}")
        if end_s is not None and end_s <= (start_s or 0):
            raise ValueError(f"the end, {end_s} s, must come after the start, {start_s or 0} s")
        if bits not in (8, 16) or (bits == 16 and show_events):
            raise ValueError("frames have 8 or 16 bits, and 8 with events beside them")
        self._tone_map = partial(ToneMap, tone, contrast, gamma, bits)
        self._tone_map()
        self.schedule = _schedule(fps, times_us, every_n_events, slow_motion, clock_offset_us)
        self.playback_fps = self.schedule.fps / slow_motion
        self.start_s, self.end_s, self.warm_up_s = start_s, end_s, warm_up_s
        self.clock_offset_us, self.show_events, self.bits = clock_offset_us, show_events, bits
        self.events_per_pixel, self.device = events_per_pixel, device
        if not isinstance(recording, Recording):
            recording = open_recording(recording)
        self.recording = recording
        self.network = model if isinstance(model, Network) else load_model(model)
        self.hot_pixels = None if hot_pixels is None else hot_pixel_mask(hot_pixels, recording)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of each image."""
        height, width = self.recording.height, self.recording.width
        return (height, 2 * width, 3) if self.show_events else (height, width)

    def __iter__(self) -> Generator[Frame, None, None]:
        return self._frames(self._span())

    def save(
        self,
        output: str | Path | Output,
        format: str | None = None,
        *,
        overwrite: bool = False,
        threads: int | None = None,
        progress: bool = True,
    ) -> int:
        """Write a video, a folder or arrays, as the name suggests. Returns the number of frames.

        An existing output is replaced only with `overwrite`, and only once the new one is complete.
        `threads` limits the encoder; the network follows `torch.set_num_threads`.
        """
        if not isinstance(output, Output):
            output = Output(output, format, overwrite=overwrite, inputs=[self.recording.path])
        if self.bits == 16 and not output.writer_class.takes_16_bits:
            raise ValueError(f"{output.path}: a video has 8 bits; write 16 to PNG files or arrays")
        span = self._span()
        frames = self._frames(span)
        if progress:
            frames = with_progress(frames, self.recording, self._end_us(span), self.clock_offset_us)

        def going_on(index: int, t_us: int) -> str:
            return f"--start {seconds_text(max(0, t_us - self.clock_offset_us - span.origin_us))}"

        with closing(frames):
            return output.write(
                frames, playback_fps=self.playback_fps, threads=threads, going_on=going_on
            )

    def _span(self) -> Span:
        first = next(iter(self.recording.chunks()), None)
        if first is None:
            raise ValueError(f"{self.recording.path}: holds no events")
        span = Span(int(first.t[0]))
        if self.start_s:
            span = span._replace(start_us=span.origin_us + round(self.start_s * 1e6))
        if self.end_s is not None:
            span = span._replace(end_us=span.origin_us + round(self.end_s * 1e6))
        return span

    def _end_us(self, span: Span) -> int | None:
        """The last frame's time on the recording's clock, if known without reading the file."""
        if isinstance(self.schedule, Times):
            return min(int(self.schedule.times_us[-1]), span.end_us)
        return None if self.end_s is None else span.end_us

    def _frames(self, span: Span) -> Generator[Frame, None, None]:
        width, height = self.recording.width, self.recording.height
        camera = Reconstructor(
            width, height, self.network, self.events_per_pixel, device=self.device
        )
        drawing = EventPicture(width, height) if self.show_events else None
        unseen_until_us = span.start_us - round(self.warm_up_s * 1e6) - 1
        tone_map = self._tone_map(span.origin_us)
        intensity, count = None, 0
        with closing(read_ahead(self.recording)) as chunks:
            for item in with_ticks(self._cut(chunks, span), span, PERIOD_US, MEMORY_US):
                if isinstance(item, Events):
                    seen = item[item.count_until(unseen_until_us) :]
                    events = without_pixels(seen, self.hot_pixels)
                    if len(events):
                        camera.push(events)
                        intensity = None
                        if drawing:
                            drawing.add(events[events.count_until(span.start_us) :])
                    continue
                if intensity is None:  # silence repeats the picture at no cost
                    intensity = camera.intensity()
                if isinstance(item, Tick):
                    tone_map.levels(intensity, item)
                    continue
                picture = tone_map(intensity, item)
                image = side_by_side(drawing.take(), picture) if drawing else picture
                yield Frame(item + self.clock_offset_us, image)
                count += 1
        if not count:
            raise ValueError(
                f"{self.recording.path}: no frame falls between the start and the end, which count"
                f" in seconds from the first event (at {seconds_text(span.origin_us)} s)"
            )

    def _cut(self, chunks: Iterable[Events], span: Span) -> Generator[Events | int, None, None]:
        try:
            yield from self.schedule.cut(chunks, span)
        except TimeJump as error:
            raise ValueError(f"{self.recording.path}: {error}") from None


def _schedule(
    fps: float | None,
    times_us: ArrayLike | None,
    every_n_events: int | None,
    slow_motion: float,
    clock_offset_us: int,
) -> Schedule:
    if sum(choice is not None for choice in (fps, times_us, every_n_events)) > 1:
        raise ValueError("give at most one of fps, times_us and every_n_events")
    if times_us is not None:
        return Times(Times(times_us).times_us - clock_offset_us)
    if every_n_events is not None:
        return EveryNEvents(every_n_events)
    return Rate(DEFAULT_FPS * slow_motion if fps is None else fps)

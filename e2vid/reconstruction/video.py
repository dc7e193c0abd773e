"""A recording as a sequence of pictures."""

from __future__ import annotations  # so that `inspect.signature` needs no torch

import math
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from functools import cache, cached_property, partial
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import ArrayLike

from e2vid.events import MAX_TIME_US, Events
from e2vid.reconstruction.event_picture import EventPicture, side_by_side
from e2vid.reconstruction.framing import Framing
from e2vid.reconstruction.fusion.fuser import MAX_EXPOSURE_US, Fuser, keyframes
from e2vid.reconstruction.fusion.response import Keyframe, Response, estimate_response
from e2vid.reconstruction.hot_pixels import hot_pixel_mask, without_pixels
from e2vid.reconstruction.look_ahead import LookAhead
from e2vid.reconstruction.output import Output
from e2vid.reconstruction.progress import with_progress
from e2vid.reconstruction.read_ahead import read_ahead
from e2vid.reconstruction.schedule import (
    DEFAULT_FPS,
    EveryNEvents,
    Rate,
    Schedule,
    Tick,
    TimeJump,
    Times,
    seconds_text,
    with_ticks,
)
from e2vid.reconstruction.tone import MEMORY_US, PERIOD_US, ToneMap
from e2vid.recordings import Frame, Recording, open_recording
from e2vid.recordings.cursor import Cursor, Forkable
from e2vid.recordings.excerpt import Excerpt, Span, usual_offset_us
from e2vid.recordings.frame_folder import FrameFolder

if TYPE_CHECKING:
    from e2vid.models.network import Network
    from e2vid.reconstruction.reconstructor import Reconstructor

FUSED_AT_ONCE = 2

# A time, the events since the last frame, and how to get the picture.
_Job = tuple[int, EventPicture | None, Callable[[], np.ndarray]]


class Source(Protocol):
    """Takes a stream of events, and gives pictures as their times come."""

    def push(self, events: Events, /) -> None: ...

    def picture(self, t_us: int, /) -> Callable[[], np.ndarray]:
        """Call the result for (H, W) float32 from 0 to 1."""


class Forwards:
    """The network's picture of the events so far. Silence repeats it at no cost."""

    def __init__(self, camera: Reconstructor) -> None:
        self._camera, self._intensity = camera, cache(camera.intensity)

    def push(self, events: Events) -> None:
        self._camera.push(events)
        self._intensity.cache_clear()

    def picture(self, t_us: int) -> Callable[[], np.ndarray]:
        return self._intensity


class Video:
    """The frames of one recording, made as they are asked for.

        for t_us, image in Video("drive.raw", fps=60): ...
        Video("davis.aedat4", use_frames=True, slow_motion=10).save("davis.mp4")

    An image is (H, W) grey, or (H, W, 3) RGB with events drawn. It shows no event after its time,
    unless `use_frames` or `look_ahead` is set.

    Args:
        fps: frames for each second of the video; by default 30.
        times_us: instead, one frame at each of these ascending times.
        every_n_events: instead, a frame after every so many events.
        slow_motion: the video plays this many times slower than the recording.
        start_s, end_s: only the frames after and up to these seconds from the first event.
        warm_up_s: the network sees this much before `start_s`, and nothing earlier.
        clock_offset_us: added to the recording's clock to give that of `times_us` and the frames.
            By default a bag's frames are on ROS time, unless `times_us` are on the sensor's.
        use_frames: fuse the camera's own frames with the events, in place of the network.
        frames: fuse these instead: a folder of aligned pictures with a `timestamps.txt`.
        exposure_us: of those frames, where the file does not say. 0 leaves their blur.
        look_ahead: mix in a pass of the network backwards in time.
        hot_pixels: pixels to ignore: a file of `x,y` lines, an (H, W) mask, or "auto".
        tone, contrast, gamma: as for `ToneMap`. The tone is "auto", but "none" with frames.
        calibration: undistort by this file, and its camera `calibration_camera` if it has several.
        crop: x, y, width and height.
        flip: "horizontal", "vertical" or "both".
        rotate: 90, 180 or 270 degrees clockwise.
        scale: a factor for both sides.
        show_events: the events since the last frame stand on the left of the picture.
        overlay_events: they are drawn over it.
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
        clock_offset_us: int | None = None,
        use_frames: bool = False,
        frames: str | Path | None = None,
        exposure_us: int | None = None,
        look_ahead: bool = False,
        hot_pixels: str | Path | np.ndarray | None = None,
        tone: str | None = None,
        contrast: float = 1,
        gamma: float = 1,
        calibration: str | Path | None = None,
        calibration_camera: str | None = None,
        crop: Sequence[int] | None = None,
        flip: str | None = None,
        rotate: int = 0,
        scale: float = 1,
        show_events: bool = False,
        overlay_events: bool = False,
        bits: int = 8,
        events_per_pixel: float | None = None,
        device: str = "cpu",
    ) -> None:
        use_frames = use_frames or frames is not None
        if not 0 < slow_motion < math.inf:
            raise ValueError(f"slow motion must be a factor above 0, not {slow_motion}")
        if not 0 <= warm_up_s < 1e12:
            raise ValueError(f"the warm-up must be a number of seconds from 0, not {warm_up_s}")
        if bits == 16 and (show_events or overlay_events):
            raise ValueError("frames with events drawn have 8 bits")
        if use_frames and look_ahead:
            raise ValueError("--use-frames looks ahead already; drop --look-ahead")
        if exposure_us is not None and not (use_frames and 0 <= exposure_us <= MAX_EXPOSURE_US):
            raise ValueError("an exposure is for --use-frames, and from 0 to 10 s")
        tone = tone or ("none" if use_frames else "auto")
        self._tone_map = partial(ToneMap, tone, contrast, gamma, bits)
        self.tone = self._tone_map().tone

        if not isinstance(recording, Recording):
            recording = open_recording(recording)
        self.recording, self.span = recording, Span.of(recording, start_s, end_s)
        if clock_offset_us is None:
            listed_us = None if times_us is None else int(Times(times_us).times_us[0])
            clock_offset_us = usual_offset_us(recording, listed_us)
        self.schedule = _schedule(fps, times_us, every_n_events, slow_motion, clock_offset_us)
        self.playback_fps = self.schedule.fps / slow_motion
        self._chose_times = slow_motion != 1 or self.schedule != Rate(DEFAULT_FPS) or bool(fps)
        self.warm_up_s, self.clock_offset_us = warm_up_s, clock_offset_us
        self.show_events, self.overlay_events, self.bits = show_events, overlay_events, bits
        self.model, self.events_per_pixel, self.device = model, events_per_pixel, device
        self.use_frames, self.look_ahead = use_frames, look_ahead

        size = recording.width, recording.height
        self._framing = Framing(size, calibration, calibration_camera, crop, flip, rotate, scale)
        self._frames_from = recording if frames is None else FrameFolder(frames, recording)
        if use_frames:
            self._exposures_us: Iterable[int] = (
                repeat(exposure_us)
                if exposure_us is not None
                else self._frames_from.exposures_us().tolist()
            )
            next(self._keyframes())
        self.hot_pixels = None if hot_pixels is None else hot_pixel_mask(hot_pixels, recording)
        named = recording.path, model, frames, hot_pixels, calibration
        self._inputs = [Path(name) for name in named if isinstance(name, str | Path)]

    @property
    def shape(self) -> tuple[int, ...]:
        """Of each image."""
        size = self._framing.height, self._framing.width * (2 if self.show_events else 1)
        return (*size, 3) if self.show_events or self.overlay_events else size

    @cached_property
    def response(self) -> Response:
        """The thresholds and the delay of the events, as the camera's frames show them."""
        events = Cursor(self._kept(self.recording.chunks()))
        return estimate_response(self._keyframes(), events, str(self._frames_from.path))

    def __iter__(self) -> Generator[Frame]:
        return self._frames(self.schedule)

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
        `threads` limits the encoder.
        """
        if not isinstance(output, Output):
            output = Output(output, format, overwrite=overwrite, inputs=self._inputs)
        if self.bits == 16 and not output.writer_class.takes_16_bits:
            raise ValueError(f"{output.path}: a video has 8 bits; write 16 to PNG files or arrays")
        schedule, origin_us = self.schedule, self.span.origin_us + self.clock_offset_us
        if output.writer_class.frames_shown and not self._chose_times:
            schedule = Times.spread(self.recording, self.span, output.writer_class.frames_shown)
        frames = self._frames(schedule)
        if progress:
            end_us = self._end_us(schedule)
            known_us = end_us if end_us < MAX_TIME_US else None
            frames = with_progress(frames, self.recording, known_us, self.clock_offset_us)

        def going_on(index: int, t_us: int) -> str:
            return f"--start {seconds_text(max(0, t_us - origin_us))}"

        with closing(frames):
            return output.write(
                frames,
                playback_fps=self.playback_fps,
                threads=threads,
                going_on=going_on,
                origin_us=origin_us,
                imu=Excerpt(self.recording, self.span, self.clock_offset_us).imu(),
            )

    def _frames(self, schedule: Schedule) -> Generator[Frame]:
        tone_map, count = self._tone_map(self.span.origin_us), 0
        with closing(self._jobs(schedule)) as jobs:
            # The network must give each picture before it takes the next event.
            for t_us, drawing, finish in _lagging(jobs, FUSED_AT_ONCE if self.use_frames else 0):
                intensity = finish()
                if isinstance(t_us, Tick):
                    tone_map.levels(intensity, t_us)
                    continue
                image = self._finished(tone_map(intensity, t_us), drawing)
                yield Frame(t_us + self.clock_offset_us, image)
                count += 1
        if not count:
            raise ValueError(
                f"{self.recording.path}: no frame falls between the start and the end, which count"
                f" in seconds from the first event (at {seconds_text(self.span.origin_us)} s)"
            )

    def _jobs(self, schedule: Schedule) -> Generator[_Job]:
        warm_up_us = MAX_TIME_US if self.use_frames else round(self.warm_up_s * 1e6)
        unseen_us, drawing = self.span.start_us - warm_up_us - 1, self._drawing()
        with closing(read_ahead(self.recording)) as read, ThreadPoolExecutor(1) as worker:
            chunks = Forkable(self._kept(read))
            ahead = Cursor(chunks.fork() if self.use_frames or self.look_ahead else ())
            cut = Forkable(self._cut(schedule, chunks))
            source = self._source(ahead, cut, self._end_us(schedule), worker)
            for item in cut:
                if isinstance(item, Events):
                    ahead.skip(min(int(item.t[-1]), unseen_us))
                    if len(seen := item[item.count_until(unseen_us) :]):
                        source.push(seen)
                    if drawing:
                        drawing.add(item[item.count_until(self.span.start_us) :])
                elif not isinstance(item, Tick):
                    yield item, drawing, source.picture(item)
                    drawing = self._drawing()
                elif item > unseen_us + 1:
                    yield item, None, source.picture(item)

    def _drawing(self) -> EventPicture | None:
        drawn = self.show_events or self.overlay_events
        return EventPicture(self.recording.width, self.recording.height) if drawn else None

    def _source(
        self, ahead: Cursor, cut: Forkable[Events | int], end_us: int, worker: Executor
    ) -> Source:
        if self.use_frames:
            return Fuser(self._keyframes(), ahead, self.response, worker)
        from e2vid.reconstruction.reconstructor import Reconstructor

        size = self.recording.width, self.recording.height
        camera = partial(
            Reconstructor, *size, self.model, self.events_per_pixel, device=self.device
        )
        if self.look_ahead:
            return LookAhead(camera(), camera(), ahead, cut, end_us)
        return Forwards(camera())

    def _cut(self, schedule: Schedule, chunks: Iterable[Events]) -> Iterator[Events | int]:
        cut = schedule.cut(chunks, self.span)
        try:
            yield from (
                cut if self.tone == "none" else with_ticks(cut, self.span, PERIOD_US, MEMORY_US)
            )
        except TimeJump as error:
            raise ValueError(f"{self.recording.path}: {error}") from None

    def _finished(self, picture: np.ndarray, drawing: EventPicture | None) -> np.ndarray:
        if drawing is None:
            return self._framing(picture)
        picture = self._framing(drawing.over(picture) if self.overlay_events else picture)
        events = drawing.take()
        return side_by_side(self._framing(events), picture) if self.show_events else picture

    def _kept(self, chunks: Iterable[Events]) -> Iterator[Events]:
        return (without_pixels(events, self.hot_pixels) for events in chunks)

    def _keyframes(self) -> Iterator[Keyframe]:
        shape = self.recording.height, self.recording.width
        return keyframes(self._frames_from, shape, self._exposures_us)

    def _end_us(self, schedule: Schedule) -> int:
        """No frame comes later, on the recording's clock."""
        listed_us = int(schedule.times_us[-1]) if isinstance(schedule, Times) else MAX_TIME_US
        return min(listed_us, self.span.end_us)


def _lagging(jobs: Iterable[_Job], count: int) -> Iterator[_Job]:
    """Each job, once `count` more have been begun."""
    begun: deque[_Job] = deque()
    try:
        for job in jobs:
            begun.append(job)
            if len(begun) > count:
                yield begun.popleft()
    except ValueError, OSError:  # a fault in the recording arrives in its turn
        yield from begun
        raise
    yield from begun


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
    return Rate(slow_motion * (DEFAULT_FPS if fps is None else fps))

"""Playing a recording, with the frames that `e2vid reconstruct` takes."""

import math
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from e2vid.reconstruction.read_ahead import read_ahead
from e2vid.reconstruction.schedule import DEFAULT_FPS, seconds_text
from e2vid.reconstruction.tone import PERIOD_US, ToneMap
from e2vid.recordings import Recording
from e2vid.recordings.cursor import Cursor
from e2vid.recordings.summary import EventRate
from e2vid.viewer.player import FRAME_S, IDLE_S, Player

WARM_UP_US = 1_000_000
TRAIL_US = WARM_UP_US + 300_000  # kept in memory, so that a step back need not read the file anew
MAX_FRAMES_AT_ONCE = 3  # where even that is too slow, playing slows down
TIMELINE_BINS = 300


class FilePlayer(Player):
    """Frame k shows the events up to k frame periods after the first. None is ever shed."""

    def __init__(
        self, recording: Recording, models: Sequence[str], source_arguments: Sequence[str]
    ) -> None:
        self._origin_us = self._start_us = self._goal_us = int(next(recording.chunks()).t[0])
        self._cursor = self._trail = Cursor(read_ahead(recording))
        self._end_us = math.inf
        self._playing = True
        super().__init__(recording, models, source_arguments)
        self.screen.show(live=False, shed=0, time=0)
        self._seek(1)
        threading.Thread(target=self._survey, daemon=True).start()

    def _obey(self, request: dict[str, Any]) -> None:
        match request:
            case {"play": bool(playing)}:
                if playing and self.screen.facts["status"] in ("ended", "broken"):
                    self._seek(1)
                self._playing = playing
            case {"seek": seconds}:
                self._seek(self._frame_at(self._origin_us + round(float(seconds) * 1e6)))
            case {"step": int(frames)}:
                self._playing, frame = False, self._frame_at(self._goal_us) + frames
                if frames < 0:
                    self._seek(frame)
                elif self.screen.facts["status"] != "ended":
                    self._goal_us = self._time_of(frame)
            case _:
                super()._obey(request)

    def _change_model(self) -> None:
        self._seek(self._frame_at(self._goal_us))

    def _options(self) -> list[str]:
        start_us = self._start_us - self._origin_us
        return super()._options() + (["--start", seconds_text(start_us)] if start_us else [])

    @property
    def _period_us(self) -> float:
        return 1e6 / (DEFAULT_FPS * self._settings.slow_motion)

    def _time_of(self, frame: int) -> int:
        return self._origin_us + round(frame * self._period_us)

    def _frame_at(self, t_us: float) -> int:
        """The first frame that shows this time, or else the last."""
        return math.ceil((min(t_us, self._end_us) - self._origin_us - 0.5) / self._period_us)

    def _seek(self, frame: int) -> None:
        if self.screen.facts.get("status") == "broken":  # that reading cannot go on
            self._trail = Cursor(read_ahead(self.recording))
        frame = max(1, frame)
        self._start_us, self._goal_us = self._time_of(frame - 1), self._time_of(frame)
        self._intensity = None
        self.screen.show(status="seeking", message="", time=self._seconds(self._goal_us))
        self._show_settings()
        self._job = self._play()

    def _seconds(self, t_us: int) -> float:
        return (t_us - self._origin_us) / 1e6

    def _play(self) -> Iterator[float]:
        while not self.opened.is_set():  # or a short file would be over before it is seen
            yield FRAME_S
        yield from self._warm_up()
        since = time.monotonic()
        due = since + FRAME_S
        while True:
            while self._shown_us < self._goal_us:
                for events in self._cursor.read(t_us := self._goal_us):
                    self._push(events)
                    yield 0
                rate = self._event_count * 1e6 / (t_us - self._shown_us)
                facts = {"time": self._seconds(t_us), "rate": rate}
                self._show_frame(t_us, since, status=self._status(), **facts)
                self._trail.skip(t_us - TRAIL_US)
            if self._cursor.next_us is None:
                self._playing = False
                return
            self.screen.show(status=self._status())
            yield due - time.monotonic() if self._playing else IDLE_S
            since = time.monotonic()
            if not self._playing or since - due > MAX_FRAMES_AT_ONCE * FRAME_S:
                due = since
            if self._playing and since >= due:
                frames = 1 + int((since - due) / FRAME_S)
                self._goal_us = self._time_of(self._frame_at(self._goal_us) + frames)
                due += frames * FRAME_S

    def _status(self) -> str:
        if self._cursor.next_us is None:
            return "ended"
        return "playing" if self._playing else "paused"

    def _warm_up(self) -> Iterator[float]:
        """Show the network and the tone map what lies just before the start."""
        unseen_until_us = self._start_us - WARM_UP_US - 1
        if self._trail.last_us > unseen_until_us:
            self._trail = Cursor(read_ahead(self.recording))
        self._cursor = self._trail  # lets go of the old place, and of the events up to it
        for _ in self._trail.read(self._start_us - TRAIL_US):
            yield 0
        self._cursor = self._trail.fork()
        self._cursor.skip(unseen_until_us)
        self._camera.reset()
        self._tone_map = ToneMap(origin_us=self._origin_us)
        last_tick_us = self._start_us - (self._start_us - self._origin_us) % PERIOD_US
        ticks = range(last_tick_us, max(unseen_until_us + 1, self._origin_us), -PERIOD_US)
        for t_us in sorted({*ticks, self._start_us} - {self._origin_us}):
            for events in self._cursor.read(t_us):
                self._camera.push(events)
                yield 0
            self._tone_map.levels(self._camera.intensity(), t_us)
        self._forget_events()
        self._shown_us = self._start_us

    def _survey(self) -> None:
        """Few files state their length, so the time line grows as this reads on."""
        rate, due = EventRate(self._origin_us), 0.0
        with suppress(ValueError, OSError):  # playing will meet the fault, and report it
            for events in self.recording.chunks():
                rate.add(events.t)
                if self._stopped:
                    return
                if time.monotonic() > due:
                    self._show_timeline(rate)
                    due = time.monotonic() + IDLE_S
            self._end_us = rate.end_us
        self._show_timeline(rate)

    def _show_timeline(self, rate: EventRate) -> None:
        edges_s, rates = rate.per_second()
        counts = np.r_[0, np.cumsum(rates * np.diff(edges_s))]
        even_s = np.linspace(0, edges_s[-1], TIMELINE_BINS + 1)
        rates = np.diff(np.interp(even_s, edges_s, counts)) / even_s[1]
        self.screen.show(duration=self._seconds(rate.end_us), rates=rates.round().tolist())

"""What playing a file and following a live source share: the settings, the model, the picture."""

import queue
import shlex
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from e2vid.events import Events
from e2vid.reconstruction.live import prepare
from e2vid.reconstruction.reconstructor import Reconstructor
from e2vid.reconstruction.schedule import DEFAULT_FPS, Rate
from e2vid.reconstruction.tone import ToneMap
from e2vid.recordings import Recording
from e2vid.viewer.screen import Picture, Screen

FRAME_S = 1 / DEFAULT_FPS
IDLE_S = 0.2


@dataclass(frozen=True)
class Settings:
    """What the page can change. Each is the `e2vid reconstruct` option of the same name."""

    model: str = "default"
    tone: str = "auto"
    contrast: float = 1
    gamma: float = 1
    slow_motion: float = 1

    def __post_init__(self) -> None:
        ToneMap(self.tone, self.contrast, self.gamma)
        Rate(DEFAULT_FPS * self.slow_motion)


class Player:
    """Runs on one thread. Other threads `ask` it for things, and watch its `screen`.

    Args:
        models: those that the page may choose, starting with the first.
        source_arguments: the words that give `e2vid reconstruct` the same source.
    """

    def __init__(
        self, recording: Recording, models: Sequence[str], source_arguments: Sequence[str]
    ) -> None:
        self.recording, self.screen = recording, Screen()
        self._models, self._source_arguments = models, source_arguments
        self._settings = Settings(model=models[0])
        self._requests: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self._job: Iterator[float] = iter(())
        self._stopped = False
        self.opened = threading.Event()  # by a page
        self._camera = self._load(models[0])
        self._tone_map = ToneMap()
        self._forget_events()
        self._intensity: np.ndarray | None = None
        self._shown_us = 0
        width, height = recording.width, recording.height
        self.screen.show(name=recording.path.name, width=width, height=height, models=models)
        self._show_settings()

    def ask(self, request: dict[str, Any]) -> None:
        self._requests.put(request)

    def stop(self) -> None:
        self._stopped = True

    def run(self) -> None:
        """Until stopped, do the job a piece at a time. It yields the seconds that it can wait."""
        while not self._stopped:
            try:
                wait_s = max(0, next(self._job, IDLE_S))
            except (ValueError, OSError) as error:
                print(f"e2vid view: {error}", file=sys.stderr)
                self.screen.show(status="broken", message=str(error))
                continue
            with suppress(queue.Empty):
                self._obey_or_explain(self._requests.get(timeout=wait_s))
                while True:
                    self._obey_or_explain(self._requests.get_nowait())

    def _obey_or_explain(self, request: dict[str, Any]) -> None:
        try:
            self._obey(request)
        except (ValueError, TypeError, OverflowError, OSError, ImportError) as error:
            self.screen.show(message=str(error), loading=False)

    def _obey(self, request: dict[str, Any]) -> None:
        settings = replace(self._settings, **request)
        if is_new_model := settings.model != self._settings.model:
            self._camera = self._load(settings.model)
        self._settings = settings
        if is_new_model:
            self._change_model()
        elif self.screen.picture and self._intensity is not None:
            image = self._toned(self._intensity)
            self.screen.show(Picture(self.screen.picture.events, image, time.monotonic()))
        self._show_settings()

    def _load(self, model: str) -> Reconstructor:
        if model not in self._models:  # the page must not name files
            raise ValueError(f"choose a model from {', '.join(self._models)}")
        self.screen.show(loading=True)
        camera = prepare(Reconstructor(self.recording.width, self.recording.height, model))
        self.screen.show(loading=False, message="")
        return camera

    def _change_model(self) -> None:
        """Start from grey at once, or a quiet source would keep the old model's picture."""
        self._tone_map = ToneMap()
        self._show_frame(self._shown_us, time.monotonic())

    def _options(self) -> list[str]:
        return [
            word
            for name, value in asdict(self._settings).items()
            if value != getattr(Settings, name)
            for word in (f"--{name.replace('_', '-')}", str(value))
        ]

    def _show_settings(self) -> None:
        output = f"{Path(self._source_arguments[0]).stem.lstrip('-')}.mp4"
        words = ["e2vid", "reconstruct", *self._source_arguments, *self._options(), "-o", output]
        self.screen.show(settings=asdict(self._settings), command=shlex.join(words))

    def _forget_events(self) -> None:
        self._events = np.zeros((self.recording.height, self.recording.width), np.uint8)
        self._event_count = 0

    def _push(self, events: Events) -> None:
        self._camera.push(events)
        self._events[events.y, events.x] = events.p + 1
        self._event_count += len(events)

    def _show_frame(self, t_us: int, since: float, **facts: Any) -> None:
        """The picture at `t_us`, beside the events pushed since the frame before."""
        self._intensity, self._shown_us = self._camera.intensity(), t_us
        self.screen.show(Picture(self._events, self._toned(self._intensity), since), **facts)
        self._forget_events()

    def _toned(self, intensity: np.ndarray) -> np.ndarray:
        tone_map, settings = self._tone_map, self._settings
        tone_map.tone, tone_map.contrast = settings.tone, settings.contrast
        tone_map.gamma = settings.gamma
        return tone_map(intensity, self._shown_us)

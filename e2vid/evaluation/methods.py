"""What is compared: a network on a window rule, or a folder of frames that anything made."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from e2vid.evaluation.sequences import Schedule
from e2vid.events import CountRule, Events, WindowRule
from e2vid.models.files import SHIPPED, load_model
from e2vid.models.network import Network
from e2vid.models.peers import NAMED, evreal
from e2vid.models.peers.baselines import Grey
from e2vid.models.peers.peer import Rules, in_words, window_rules
from e2vid.reconstruction.reconstructor import Reconstructor
from e2vid.recordings.pictures import TIMESTAMPS, listed_times_us, pictures_in, read_picture
from e2vid.sparse.window import Window

Model = str | Path | Network


@dataclass(frozen=True)
class Method:
    """`name` is as the user typed it. The methods of one `group` are seeds of each other."""

    name: str
    group: str
    source: Network | Path


def load_methods(models: Iterable[str | Path] | Mapping[str, Model]) -> list[Method]:
    """Each model is a name, a file or a folder of frames, after `GROUP=` if it is one seed."""
    if isinstance(models, Mapping):
        return [Method(name, name, _load(model)) for name, model in models.items()]
    methods: dict[str, Method] = {}
    for typed in map(str, models):
        if typed in methods:
            raise ValueError(f"the model {typed} is given twice")
        # Lightning's checkpoints have = in their names.
        named = None if Path(typed).exists() else re.fullmatch(r"([^=/\\]+)=(.+)", typed)
        group, model = named.groups() if named else (typed, typed)
        methods[typed] = Method(typed, group, _load(model))
    return list(methods.values())


def _load(model: Model) -> Network | Path:
    if isinstance(model, Network):
        return model
    path = Path(model).expanduser()
    if model in (*NAMED, *SHIPPED) or str(model).startswith(evreal.PREFIX):
        return load_model(model)
    return path if path.is_dir() else load_model(path)


class Run:
    """One method going through one sequence. `window` says in words how it was fed."""

    window: str

    def push(self, events: Events) -> None:
        """Take the events since the last frame."""

    def picture(self, t_us: int) -> np.ndarray:
        """(H, W) float32 in [0, 1]."""
        raise NotImplementedError


@dataclass(frozen=True)
class Feeding:
    """How methods get a sequence. `peer_windows` is the protocol's."""

    peer_windows: Rules | None = None
    forced_window: CountRule | None = None
    tolerance_ms: float = 1.0
    only_sequence: bool = True
    device: str = "cpu"

    def runs(self, method: Method, schedule: Schedule) -> list[Run]:
        """One for each window that the method may use."""
        source, recording = method.source, schedule.source.recording
        if isinstance(source, Path):
            return [SavedFrames(source, schedule, self.only_sequence, self.tolerance_ms)]
        rules: Rules
        if isinstance(source, Grey):
            rules = [None]
        elif self.forced_window:
            rules = [self.forced_window]
        else:
            rules = window_rules(source, self.peer_windows)
        sensor = recording.width, recording.height, self.device
        return [Streamed(source, r, *sensor) if r else FrameByFrame(source, *sensor) for r in rules]


class Streamed(Run):
    def __init__(
        self, network: Network, rule: WindowRule, width: int, height: int, device: str
    ) -> None:
        self._camera = Reconstructor(width, height, network, window_rule=rule, device=device)
        self.window = in_words(rule)

    def push(self, events: Events) -> None:
        self._camera.push(*events.columns)

    def picture(self, t_us: int) -> np.ndarray:
        return self._camera.intensity()


class FrameByFrame(Run):
    """Unlike `Reconstructor`, this steps on an empty window too, as EVREAL does."""

    def __init__(self, network: Network, width: int, height: int, device: str) -> None:
        self._network, self._size_hw, self._device = network.to(device), (height, width), device
        self._state = network.initial_state(1, height, width)
        self.window = "any" if isinstance(network, Grey) else "one a frame"

    @torch.inference_mode()
    def push(self, events: Events) -> None:
        window = Window.of([events], *self._size_hw).to(self._device)
        self._state = self._network.step(self._state, window)

    def picture(self, t_us: int) -> np.ndarray:
        return self._network.image(self._state)[0, 0].clamp(0, 1).cpu().numpy()


class SavedFrames(Run):
    """Pictures in the order of their names, with a time in seconds for each in timestamps.txt.

    They lie in the sub-folder named after the sequence or, if it is the `only` one, in `root`.
    """

    def __init__(self, root: Path, schedule: Schedule, only: bool, tolerance_ms: float) -> None:
        recording = schedule.source.recording
        self._size_hw = recording.height, recording.width
        listing = _find_listing(root, schedule.source.name, only)
        self._files = pictures_in(listing.parent)
        self._times_us = listed_times_us(listing, self._files, unit="s")

        wanted = schedule.times_us[schedule.scored]
        gaps_ms = np.abs(self._times_us[self._nearest(wanted)] - wanted) / 1000
        if not gaps_ms.max() <= tolerance_ms:
            raise ValueError(
                f"{listing}: the picture nearest to the true frame at"
                f" {wanted[gaps_ms.argmax()] / 1e6:.6f} s is {gaps_ms.max():g} ms away. Times are"
                " seconds on the recording's clock; --tolerance-ms allows a larger gap"
            )
        self.window = f"saved frames, within {gaps_ms.max():.3g} ms"

    def _nearest(self, t_us: np.ndarray | int) -> np.ndarray:
        return np.searchsorted((self._times_us[:-1] + self._times_us[1:]) // 2, t_us)

    def picture(self, t_us: int) -> np.ndarray:
        file = self._files[int(self._nearest(t_us))]
        image = read_picture(file, cv2.IMREAD_ANYDEPTH)
        if image.dtype not in (np.uint8, np.uint16):
            raise ValueError(f"{file}: is no picture of 8 or 16 bits")
        if image.shape != self._size_hw:
            raise ValueError(
                f"{file}: is {image.shape[1]}x{image.shape[0]},"
                f" but the true frames are {self._size_hw[1]}x{self._size_hw[0]}"
            )
        return image.astype(np.float32) / (255 if image.dtype == np.uint8 else 65535)


def _find_listing(root: Path, sequence: str, only: bool) -> Path:
    folder = root / sequence.lstrip("/")
    folder = root if only and not folder.is_dir() else folder
    for listing in folder / TIMESTAMPS, folder / "reconstruction" / TIMESTAMPS:  # rpg_e2vid's
        if listing.is_file():
            return listing
    raise FileNotFoundError(f"{folder / TIMESTAMPS} is missing: no frames for {sequence}")

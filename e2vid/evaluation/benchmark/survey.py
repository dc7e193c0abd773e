"""Every command as a user runs it, start-up included, on a small and a large input."""

import pstats
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from e2vid.evaluation.benchmark.streams import moving_edges
from e2vid.evaluation.benchmark.studies import Bench, Row
from e2vid.evaluation.benchmark.timing import FPS, HD, Size
from e2vid.models.files import SHIPPED
from e2vid.simulation.photos import sample_photo

SECONDS = 4
_FIT = (
    "fit --config={recipe} --data.day_photos=null --data.night_photos=null"
    " --data.take.noise.recorded=none --data.validation.noise.recorded=none"
    " --data.validation_sequences=1 --trainer.max_epochs=1 --data.batches_per_epoch={steps}"
)
# In order, since some read what others wrote.
COMMANDS = {
    "info": "info in.npz",
    "convert to HDF5": "convert in.npz in.h5 --overwrite",
    "convert to text": "convert in.npz in.txt --overwrite",
    "info of text": "info in.txt",
    "reconstruct to mp4": "reconstruct in.npz -o out.mp4 --fps=25 --overwrite",
    "reconstruct to PNG": "reconstruct in.npz -o out --fps=25 --overwrite",
    "reconstruct to GIF": "reconstruct in.npz -o out.gif --fps=25 --overwrite",
    "simulate": "simulate {photo} -o sim.npz --seconds=1 --overwrite"
    " --width={size.width} --height={size.height}",
    "evaluate": "evaluate sim.npz --metrics=mse,ssim --no-grey",
    "stereo": "stereo in.npz in.h5 -o maps --fps=1 --overwrite",
    "fit": _FIT,
    "export": "export -o out.onnx --overwrite",
}


@dataclass(frozen=True)
class _Workbench:
    folder: str

    def seconds(self, *words: str) -> float:
        started = time.perf_counter()
        done = subprocess.run(
            [sys.executable, *words], cwd=self.folder, capture_output=True, text=True
        )
        if done.returncode:
            raise OSError(f"{' '.join(words)} failed: {done.stderr.strip().splitlines()[-1]}")
        return time.perf_counter() - started

    def costliest(self, *words: str) -> str:
        """The function in which the main thread spends most, by a second run under cProfile."""
        self.seconds("-m", "cProfile", "-o", "profile", *words)
        entries = pstats.Stats(str(Path(self.folder, "profile"))).stats  # type: ignore[attr-defined]
        own = {place: entry[2] for place, entry in entries.items()}
        file, _, name = place = max(own, key=lambda place: own[place])
        where = name.strip("<>") if file == "~" else f"{Path(file).stem}.{name}"
        return f"{where}, {100 * own[place] / sum(own.values()):.0f}%"


def survey(bench: Bench) -> Iterator[Row]:
    """Whole commands on four seconds of events, at 1.1 for each pixel and second."""
    with TemporaryDirectory() as folder:
        workbench = _Workbench(folder)
        for name, words in (
            ("import torch", ["-c", "import torch"]),
            ("--help", ["-m", "e2vid", "-h"]),
        ):
            yield {
                "command": name,
                "size": "",
                "s": min(workbench.seconds(*words) for _ in range(2)),
            }
        for size in bench.sizes:
            _save_events(Path(folder, "in.npz"), size)
            largest = size == bench.sizes[-1]
            values = {
                "size": size,
                "steps": 100 if largest else 1,
                "photo": sample_photo("coffee.png"),
                "recipe": SHIPPED["default"].with_suffix(".yaml"),
            }
            for name, template in COMMANDS.items():
                words = ["-m", "e2vid", *(word.format(**values) for word in template.split())]
                row: Row = {"command": name, "size": str(size), "s": workbench.seconds(*words)}
                if name == "fit":
                    row["size"] = f"{values['steps']} steps"
                if name.startswith("reconstruct"):
                    peer_s = SECONDS * FPS * np.median(bench.peer_times(size)) / 1e3
                    row["× peer's network"] = peer_s / row["s"]
                yield row | ({"most time in": workbench.costliest(*words)} if largest else {})


def _save_events(path: Path, size: Size) -> None:
    rate_hz = size.pixels * 1e6 / HD.pixels
    events = moving_edges(*size, round(SECONDS * rate_hz), rate_hz)
    np.savez(
        path, x=events.x, y=events.y, t=events.t, p=events.p, width=size.width, height=size.height
    )

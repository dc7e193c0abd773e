"""Every command and reader as a user runs it, on a small and a large input."""

import json
import pstats
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from subprocess import DEVNULL, PIPE
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import numpy as np
from numba.extending import is_jitted

import e2vid
from e2vid.evaluation.benchmark.costs import command_megabytes
from e2vid.evaluation.benchmark.streams import moving_edges
from e2vid.evaluation.benchmark.studies import Bench, Row
from e2vid.evaluation.benchmark.timing import FPS, HD, Size
from e2vid.models.files import SHIPPED
from e2vid.recordings import find_recordings, open_recording
from e2vid.recordings.summary import reading_speed
from e2vid.simulation.photos import sample_photo

SECONDS = 4
_PACKAGE, _IMPORTER = Path(e2vid.__file__).parent, "_find_and_load"
_FIT = (
    "fit --config={recipe} --data.day_photos=null --data.night_photos=null"
    " --data.training.noise.recorded=none --data.validation.noise.recorded=none"
    " --data.validation_sequences=1 --trainer.max_epochs=1 --data.batches_per_epoch={steps}"
    " --model.loss.lpips=0"
)
_SWEEP = {
    "method": "grid",
    "metric": {"name": "val/ssim", "goal": "maximize"},
    "parameters": {"seed_everything": {"values": [1, 2]}},
}
_OUTPUTS = {
    "mp4": "out.mp4",
    "GIF": "out.gif",
    "PNG": "out",
    "16-bit PNG": "out --bits=16",
    "npy": "frames.npy",
    "npz": "frames.npz",
    "a bag": "out.bag",
    "a pipe": "-",
}
# In order, since some read what others wrote.
COMMANDS = {
    "info": "info in.npz",
    "convert to HDF5": "convert in.npz in.h5 --overwrite",
    "convert to npz": "convert in.h5 out.npz --overwrite",
    "convert to text": "convert in.npz in.txt --overwrite",
    "info of text": "info in.txt",
    **{
        f"reconstruct to {name}": f"reconstruct in.npz --fps=25 --overwrite -o {output}"
        for name, output in _OUTPUTS.items()
    },
    "rpg": "rpg -i in.txt -o rpg{run} --fixed_duration -T 40",
    "simulate": "simulate {photo} -o sim.npz --seconds=1 --overwrite"
    " --width={size.width} --height={size.height}",
    "evaluate": "evaluate sim.npz --metrics=mse,ssim --no-grey",
    "stereo": "stereo in.npz in.h5 -o maps --fps=1 --overwrite",
    "fit": _FIT,
    "sweep of two fits": "sweep sweep.yaml -o sweep{run}",
    "export": "export -o out.onnx --overwrite",
}


@dataclass(frozen=True)
class _Workbench:
    folder: str

    def seconds(self, *words: str) -> float:
        started = time.perf_counter()
        done = subprocess.run(
            [sys.executable, *words], cwd=self.folder, stdout=DEVNULL, stderr=PIPE, text=True
        )
        if done.returncode:
            raise OSError(f"{' '.join(words)} failed: {done.stderr.strip().splitlines()[-1]}")
        return time.perf_counter() - started

    def profiled(self, *words: str) -> Row:
        """Where the main thread's time goes, by a second run under cProfile."""
        self.seconds("-m", "cProfile", "-o", "profile", *words)
        entries = pstats.Stats(str(Path(self.folder, "profile"))).stats  # type: ignore[attr-defined]
        own = {place: entry[2] for place, entry in entries.items()}
        importing = max(entry[3] for (_, _, name), entry in entries.items() if name == _IMPORTER)
        ours = {place: s for place, s in own.items() if _PACKAGE in Path(place[0]).parents}
        compiled = sum(s for (file, _, name), s in ours.items() if _is_kernel(Path(file), name))
        file, _, name = place = max(own, key=lambda place: own[place])
        where = name.strip("<>") if file == "~" else f"{Path(file).stem}.{name}"
        percent = 100 / sum(own.values())
        return {
            "importing, %": round(importing * percent),
            "our kernels, %": round(compiled * percent),
            "our Python, %": round((sum(ours.values()) - compiled) * percent),
            "largest item": f"{where}, {own[place] * percent:.0f}%",
        }


def _is_kernel(file: Path, name: str) -> bool:
    if file.stem.startswith("__"):
        return False
    module = import_module(".".join(file.relative_to(_PACKAGE.parent).with_suffix("").parts))
    return is_jitted(getattr(module, name, None))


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
            job = ["${interpreter}", *_words(_FIT, values), "${args}"]
            Path(folder, "sweep.yaml").write_text(json.dumps(_SWEEP | {"command": job}))
            for name, template in COMMANDS.items():
                seconds = workbench.seconds(*_words(template, values))
                row: Row = {"command": name, "size": str(size), "s": seconds}
                if name.startswith(("fit", "sweep")):
                    row["size"] = f"{values['steps']} steps"
                if name.startswith("reconstruct"):
                    peer_s = SECONDS * FPS * np.median(bench.peer_times(size)) / 1e3
                    row["× peer's network"] = peer_s / row["s"]
                yield row | (workbench.profiled(*_words(template, values)) if largest else {})


def readers(bench: Bench) -> Iterator[Row]:
    """Events decoded and checked on one core, and the whole of `e2vid info` in a new process."""
    for path in (path for given in bench.recordings for path in find_recordings(given)):
        recording, info = open_recording(path), ["-m", "e2vid", "info", "--", str(path)]
        yield {
            "file": f"{path.parent.name}/{path.name}",
            "M events": sum(map(len, recording.chunks())) / 1e6,
            "M events a second": reading_speed(recording) / 1e6,
            "info, s": _Workbench(".").seconds(*info),
            "info, peak MB": command_megabytes([sys.executable, *info]),
        }


def _words(template: str, values: dict[str, Any]) -> list[str]:
    """`{run}` differs each time, for commands that would otherwise find their work done."""
    return ["-m", "e2vid", *(word.format(**values, run=uuid4()) for word in template.split())]


def _save_events(path: Path, size: Size) -> None:
    rate_hz = size.pixels * 1e6 / HD.pixels
    events = moving_edges(*size, round(SECONDS * rate_hz), rate_hz)
    np.savez(
        path, x=events.x, y=events.y, t=events.t, p=events.p, width=size.width, height=size.height
    )

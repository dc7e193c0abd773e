"""`e2vid info`: summarise recordings, and plot the event rate."""

import argparse
import json
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from e2vid.cli import command_parser
from e2vid.cli.recording_options import add_recording_options, open_from_options
from e2vid.recordings import find_recordings
from e2vid.recordings.atomic import replacing
from e2vid.recordings.summary import EventRate, reading_speed, summarise

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
SIZE_SOURCES = {
    "file": "",
    "options": " (from --width and --height)",
    "coordinates": " (from the largest coordinates)",
}


def main(arguments: Sequence[str]) -> None:
    parser = command_parser("info")
    parser.add_argument("inputs", type=Path, nargs="+", help="recordings, or folders of them")
    parser.add_argument(
        "--json", action="store_true", help="print JSON: an object for one recording, else a list"
    )
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="plot the event rate: png, svg or pdf"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an existing plot")
    parser.add_argument("--speed", action="store_true", help="also time the reading of the events")
    add_recording_options(parser)
    args = parser.parse_args(arguments)
    if args.plot and args.plot.suffix.lower() not in PLOT_SUFFIXES:
        raise ValueError(f"{args.plot}: the name must end in one of {', '.join(PLOT_SUFFIXES)}")

    paths = [path for given in args.inputs for path in find_recordings(given)]
    if paths == [args.inputs[0].expanduser()]:
        facts = _facts(paths[0], args)
        print(json.dumps(facts, indent=2) if args.json else _table(facts))
    elif args.plot:
        raise ValueError("--plot takes one recording")
    else:
        _report_all(paths, args)


def _report_all(paths: list[Path], args: argparse.Namespace) -> None:
    """One bad file does not hide the others."""
    found = []
    for path in paths:
        try:
            found.append(_facts(path, args))
        except (ValueError, OSError) as error:
            print(f"e2vid info: {error}", file=sys.stderr)
        else:
            if not args.json:
                print(_table(found[-1]), end="\n\n", flush=True)
    if args.json:
        print(json.dumps(found, indent=2))
    if len(found) < len(paths):
        raise ValueError(f"{len(paths) - len(found)} of {len(paths)} recordings could not be read")


def _facts(path: Path, args: argparse.Namespace) -> dict[str, Any]:
    recording = open_from_options(path, args)
    with replacing(args.plot, args.overwrite) if args.plot else nullcontext() as plot:
        summary = summarise(recording)
        if plot:
            _plot(summary.rate, recording.path.name, plot)
    if args.speed:
        summary.facts["read_events_per_s"] = reading_speed(recording)
    return summary.facts


def _table(facts: dict[str, Any]) -> str:
    first_s, last_s = facts["t_first_us"] / 1e6, facts["t_last_us"] / 1e6
    channels = ", ".join(map(str, facts["trigger_channels"]))
    rows = {
        "file": facts["path"],
        "format": facts["format"],
        "camera": len(facts["cameras"]) > 1
        and f"{facts['camera']} (of {', '.join(facts['cameras'])})",
        "sensor": f"{facts['width']}x{facts['height']}{SIZE_SOURCES[facts['size_source']]}",
        "events": f"{facts['events']:,} ({facts['on_events'] / facts['events']:.0%} brighter)",
        "time": f"{facts['duration_s']:.6f} s, from {first_s:.6f} to {last_s:.6f}",
        "rate": facts["duration_s"]
        and f"{facts['events_per_s']:,.0f} events/s, peak {facts['peak_events_per_s']:,.0f}",
        "frames": f"{facts['frames']:,}",
        "IMU": facts["imu_samples"] and f"{facts['imu_samples']:,} samples",
        "triggers": f"{facts['triggers']:,}"
        + (f" edges on channel {channels}" if channels else ""),
        "reading": "read_events_per_s" in facts and f"{facts['read_events_per_s']:,.0f} events/s",
    }
    return "\n".join(f"{name:9} {value}" for name, value in rows.items() if value)


def _plot(rate: EventRate, title: str, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

    edges_s, per_second = rate.per_second()
    figure = Figure(figsize=(9, 3.2), dpi=130, layout="constrained")
    axes = figure.subplots()
    axes.stairs(per_second, edges_s, fill=True)
    axes.set_title(title, parse_math=False)
    axes.set_xlabel("seconds from the first event")
    axes.set_ylabel(f"events a second, over {rate.bin_us // 1000} ms")
    axes.set_xlim(0, edges_s[-1])
    axes.yaxis.set_major_formatter(EngFormatter())
    figure.savefig(path)

"""Rows of scores: reading those of earlier runs, and checking that they can share a table."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from e2vid.evaluation.protocols import METRICS, PROTOCOLS

Row = dict[str, Any]

_NAMES = ("model", "group", "dataset", "sequence", "protocol", "window")
_FRAMING = ("protocol", "every", "cut_s", "frames", "fingerprint")
# Null where their score was not asked for.
_INSTRUMENTS = ("lpips_network", "matched_lpips_network", "matched_lpips_frames", "flow")
_KEYS = {*_NAMES, *_FRAMING, *_INSTRUMENTS, "not_measured", "other_windows"}


def read_rows(paths: Iterable[str | Path]) -> list[Row]:
    """The rows in files that `e2vid evaluate --json` wrote. An exact repeat counts once."""
    rows: list[Row] = []
    for path in paths:
        try:
            found = json.loads(Path(path).expanduser().read_bytes())
        except ValueError as error:
            raise ValueError(f"{path}: is not JSON: {error}") from error
        if not (isinstance(found, list) and found and all(map(_is_row, found))):
            raise ValueError(f"{path}: does not hold the rows that e2vid evaluate --json writes")
        complete = (row | {name: row.get(name) for name in METRICS} for row in found)
        rows += [row for row in complete if row not in rows]
    return rows


def _is_row(row: Any) -> bool:
    return (
        isinstance(row, dict)
        and row.keys() >= _KEYS
        and all(isinstance(row[key], str) for key in _NAMES)
        and all(isinstance(row.get(metric), float | int | None) for metric in METRICS)
        and row["protocol"] in PROTOCOLS
    )


def check_comparable(rows: Sequence[Row]) -> None:
    """Each model must have one row for each sequence of a data set, measured as the others are."""
    datasets: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        datasets[row["dataset"]][row["sequence"]].append(row)
    for sequences in datasets.values():
        members = [row for rivals in sequences.values() for row in rivals]
        _check_same(members, ("protocol", "every", "lpips_network"))
        models = dict.fromkeys(row["model"] for row in members)
        for sequence, rivals in sequences.items():
            for model in models:
                if (count := sum(row["model"] == model for row in rivals)) != 1:
                    raise ValueError(f"{model} has {count} rows for {sequence}; a table needs one")
            _check_same(rivals, (*_FRAMING, *_INSTRUMENTS))


def _check_same(rows: Sequence[Row], keys: Iterable[str]) -> None:
    for key in keys:
        stated = [row for row in rows if row[key] is not None or key not in _INSTRUMENTS]
        for row in stated[1:]:
            if row[key] != (first := stated[0])[key]:
                raise ValueError(
                    f"{row['sequence']} was not scored alike: {key} is {first[key]} for"
                    f" {first['model']} and {row[key]} for {row['model']}"
                )

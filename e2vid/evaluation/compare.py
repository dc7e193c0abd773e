"""Scores models on recordings with true frames: one row for each model and sequence."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from e2vid.evaluation.contact_sheet import ContactSheet
from e2vid.evaluation.methods import Feeding, Model, Run, load_methods
from e2vid.evaluation.protocols import FLOWS, METRICS, PROTOCOLS
from e2vid.evaluation.rows import Row, check_comparable
from e2vid.evaluation.scoring import Scorer, Tally
from e2vid.evaluation.sequences import Schedule, find_sources
from e2vid.events import CountRule
from e2vid.reconstruction.reconstructor import check_device


def evaluate(
    data: str | Path | Iterable[str | Path],
    models: str | Path | Iterable[str | Path] | Mapping[str, Model] = "default",
    protocol: str = "evreal",
    *,
    metrics: Sequence[str] | None = None,
    every: int = 1,
    events_per_pixel: float | None = None,
    cuts: bool = True,
    lpips_net: str = "alex",
    matched_lpips_frames: int | None = None,
    flow: str = "auto",
    tolerance_ms: float = 1.0,
    camera: str | None = None,
    device: str = "cpu",
    stored: Sequence[Row] = (),
    sheet: ContactSheet | None = None,
    finished: Sequence[Row] = (),
    keep: Callable[[list[Row]], None] | None = None,
    progress: bool = True,
) -> list[Row]:
    """The rows of `e2vid evaluate --json`. A sequence that fails raises, and nothing is returned.

    Args:
        data: recordings, folders of them, "suite" or "suite:NAME".
        models: names, files and folders of frames, or a mapping from labels to those or networks.
        metrics: these, not the protocol's. Each is then measured, or an error says why not.
        every: score one frame in this many. The models still get all the events.
        events_per_pixel: this window for every network, whatever the protocol says.
        cuts: score only EVREAL's part of the ECD and MVSEC sequences, and skip the suite's starts.
        matched_lpips_frames: for each sequence. By default, as many as hold half a megapixel.
        flow: for the temporal error. "auto" is exact on the suite and DIS elsewhere.
        tolerance_ms: how far a saved frame's time may be from its true frame's.
        stored: rows of earlier runs. Those of other models on these sequences join the result.
        sheet: collects a few pictures of each sequence.
        finished: rows of a run like this one that was stopped. Their sequences are skipped.
        keep: is handed the rows so far after each sequence.
    """
    _check_choices("protocol", [protocol], PROTOCOLS)
    _check_choices("metric", metrics or (), METRICS)
    _check_choices("flow", [flow], FLOWS)
    for option, count in ("every", every), ("matched_lpips_frames", matched_lpips_frames):
        if count is not None and count < 1:
            raise ValueError(f"{option} must be 1 or more, not {count}")
    check_device(device)
    rules = PROTOCOLS[protocol]
    forced = None if events_per_pixel is None else CountRule(events_per_pixel)

    # Whatever can be checked is checked before the first, perhaps long, sequence.
    methods = load_methods([models] if isinstance(models, str | Path) else models)
    sources = find_sources([data] if isinstance(data, str | Path) else data, camera)
    schedules = [Schedule(source, rules, every, cuts) for source in sources]
    feeding = Feeding(rules.peer_windows, forced, tolerance_ms, len(sources) == 1, device)
    for method in methods:
        if isinstance(method.source, Path):
            for schedule in schedules:
                feeding.runs(method, schedule)
    names = list(dict.fromkeys(metrics or rules.metrics))
    scorer = Scorer(names, bool(metrics), lpips_net, matched_lpips_frames, flow, device)
    conditions = [
        {"protocol": protocol, **schedule.conditions(), **scorer.conditions(schedule)}
        for schedule in schedules
    ]
    planned = [
        [{"model": method.name, "group": method.group, **shared} for method in methods]
        for shared in conditions
    ]
    fresh = [row for rows in planned for row in rows]
    joined = _others(stored, fresh)
    check_comparable([*fresh, *joined])

    for done, (schedule, rows) in enumerate(zip(schedules, planned, strict=True), 1):
        runs = [(method.name, run) for method in methods for run in feeding.runs(method, schedule)]
        if _take_over(rows, finished, runs, scorer.names):
            continue
        tallies, truth = scorer.score(schedule, runs, progress)
        thumbnails = {}
        for row in rows:
            own = [tally for tally in tallies if tally.model == row["model"]]
            best, *others = sorted(own, key=Tally.merit, reverse=True)
            row |= scorer.results(best)
            row["other_windows"] = [{"window": tally.window, **tally.means()} for tally in others]
            alone = sum(method.group == row["group"] for method in methods) == 1
            thumbnails[row["group" if alone else "model"]] = best.thumbnails
        if sheet is not None:
            sheet.add(schedule.source.name, truth, thumbnails)
        if keep:
            keep(fresh[: done * len(methods)])
    return [*fresh, *joined]


def _take_over(
    planned: list[Row], finished: Sequence[Row], runs: list[tuple[str, Run]], names: list[str]
) -> bool:
    """Fills in a sequence's rows, if all of them were measured just as they would be now."""

    def is_alike(row: Row, old: Row) -> bool:
        windows = {run.window for model, run in runs if model == row["model"]}
        return (
            all(old[key] == value for key, value in row.items())
            and {tried["window"] for tried in (old, *old["other_windows"])} == windows
            and all(old[name] is not None or name in old["not_measured"] for name in names)
        )

    found = [next((old for old in finished if is_alike(row, old)), {}) for row in planned]
    if all(found):
        for row, old in zip(planned, found, strict=True):
            row |= old
    return all(found)


def _others(stored: Sequence[Row], fresh: Sequence[Row]) -> list[Row]:
    models = {row["model"] for row in fresh}
    places = {(row["dataset"], row["sequence"]) for row in fresh}
    here = [row for row in stored if (row["dataset"], row["sequence"]) in places]
    if stored and not here:
        known = ", ".join(sorted({f"{row['dataset']}/{row['sequence']}" for row in stored}))
        raise ValueError(f"the stored rows are of other data: {known}")
    return [row for row in here if row["model"] not in models]


def _check_choices(kind: str, chosen: Iterable[str], valid: Iterable[str]) -> None:
    for name in chosen:
        if name not in valid:
            raise ValueError(f"unknown {kind} {name!r}; choose from {', '.join(valid)}")

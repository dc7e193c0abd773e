"""The studies that read better as a figure."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

Rows = Sequence[dict[str, Any]]


def sparsity(rows: Rows) -> Figure:
    figure = Figure((6, 4), layout="constrained")
    axes = figure.subplots()
    _lines(axes, rows, "sparsity, %", "ms", by="model")
    axes.set(yscale="log", title="One window and one frame")
    return figure


def scaling(rows: Rows) -> Figure:
    models = list(dict.fromkeys(row["model"] for row in rows))
    figure = Figure((4 * len(models) + 4, 3.6), layout="constrained")
    *windows, frames = figure.subplots(1, len(models) + 1)
    for axes, model in zip(windows, models, strict=True):
        _lines(axes, [row for row in rows if row["model"] == model], "events", "window, ms", "size")
        axes.set_title(f"A window: {model}", parse_math=False)
    fewest = min(row["events"] for row in rows)
    _lines(frames, [r for r in rows if r["events"] == fewest], "megapixels", "frame, ms", "model")
    frames.set_title("A frame")
    for axes in figure.axes:
        axes.set(xlim=0, ylim=0)
    return figure


def _lines(axes: Axes, rows: Rows, x: str, y: str, by: str) -> None:
    names = list(dict.fromkeys(row[by] for row in rows))
    for name in names:
        axes.plot(*zip(*((row[x], row[y]) for row in rows if row[by] == name), strict=True), "o-")
    axes.set(xlabel=x, ylabel=y)
    axes.grid(alpha=0.3)
    for text in axes.legend(axes.lines, names).get_texts():
        text.set_parse_math(False)


PLOTS = {"sparsity": sparsity, "scaling": scaling}

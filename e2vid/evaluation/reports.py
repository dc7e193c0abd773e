"""Rows as text: for the terminal, for programs, and as the paper's Tables 1 and 2."""

import csv
import io
import json
import re
from collections.abc import Callable, Sequence

from e2vid.evaluation.rows import Row
from e2vid.evaluation.summary import Figure, Summary, summaries

Cell = Callable[[str, int], str]
"""Marks up a figure, given how many models beat it, or -1 if there is no contest."""

NOT_MEASURED = "not measured"
_LATEX_TABLE = r"""\begin{table*}
\centering
\begin{adjustbox}{max width=\linewidth}
\begin{tabular}{%s}
\toprule
%s\bottomrule
\end{tabular}
\end{adjustbox}
\caption{%s}
\end{table*}
"""
_LATEX_WORDS = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    # A row that starts with one of these would give the \\ before it an argument.
    "[": "{[}",
    "*": "{*}",
}
_LATEX_ESCAPES = str.maketrans(_LATEX_WORDS | {sign: "\\" + sign for sign in "&%$#_{}"})


def as_json(rows: Sequence[Row]) -> str:
    return json.dumps(rows, indent=2) + "\n"


def as_csv(rows: Sequence[Row]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], extrasaction="ignore")
    writer.writeheader()
    writer.writerows({key: _csv_cell(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def _csv_cell(value: object) -> object:
    if isinstance(value, list | dict):
        return json.dumps(value) if value else ""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


def as_terminal(rows: Sequence[Row]) -> str:
    """A line for each model on each sequence, then for its mean."""
    return "\n".join(_terminal_table(summary) for summary in summaries(rows))


def _terminal_table(summary: Summary) -> str:
    sequences = summary.values("sequence")
    table = [["sequence", "model", "window", "frames", *map(summary.label, summary.metrics)]]
    for sequence in [*sequences, None] if len(sequences) > 1 else sequences:
        for group in summary.values("group"):
            frames = {row["sequence"]: row["frames"] for row in summary.select(group, sequence)}
            window = summary.windows(group, sequence) if sequence else ""
            words = [sequence or "mean", group, window, str(sum(frames.values()))]
            figures = [summary.figure(metric, group, sequence) for metric in summary.metrics]
            table.append([*map(_one_line, words), *map(_number, figures)])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [
        "  ".join(f"{cell:{'<' if k < 3 else '>'}{widths[k]}}" for k, cell in enumerate(line))
        for line in table
    ]
    return "\n".join([_one_line(summary.title), *lines, *map(_one_line, summary.notes()), ""])


def as_markdown(rows: Sequence[Row]) -> str:
    """A table of the models' means, then one with a row for each sequence. The best is bold."""
    return "\n".join(_markdown_tables(summary) for summary in summaries(rows))


def _markdown_tables(summary: Summary) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$#!]", r"\\\g<0>", _one_line(text))

    def cell(text: str, rank: int) -> str:
        return f"**{text}**" if rank == 0 else text

    def table(headings: list[str], body: list[list[str]]) -> list[str]:
        rule = ["---", *["---:"] * (len(headings) - 1)]
        return [*(f"| {' | '.join(line)} |" for line in (headings, rule, *body)), ""]

    scores = _score_headings(summary, "↑", "↓")
    pairs = [
        f"{score}<br>{escaped(group)}" for score in scores for group in summary.values("group")
    ]
    return "\n".join(
        [
            *table(["Model", *scores], _by_model(summary, escaped, cell)),
            *table(["Sequence", *pairs], _by_sequence(summary, escaped, cell)),
            f"{escaped(_caption(summary))}\n",
        ]
    )


def as_latex(rows: Sequence[Row]) -> str:
    """Markdown's tables, for booktabs and adjustbox. The second best is underlined."""
    return "\n".join(_latex_tables(summary) for summary in summaries(rows))


def _latex_tables(summary: Summary) -> str:
    def escaped(text: str) -> str:
        return _one_line(text).translate(_LATEX_ESCAPES)

    def cell(text: str, rank: int) -> str:
        return {0: r"\textbf{%s}", 1: r"\underline{%s}"}.get(rank, "%s") % escaped(text)

    def table(*parts: list[list[str]]) -> str:
        ruled = "\\midrule\n".join(
            "".join(" & ".join(line) + " \\\\\n" for line in part) for part in parts
        )
        columns = "l" + "r" * (len(parts[-1][0]) - 1)
        return _LATEX_TABLE % (columns, ruled, escaped(_caption(summary)))

    groups = [escaped(group) for group in summary.values("group")]
    scores = _score_headings(summary, r"$\uparrow$", r"$\downarrow$")
    spans = [rf"\multicolumn{{{len(groups)}}}{{c}}{{{score}}}" for score in scores]
    *sequences, mean = _by_sequence(summary, escaped, cell)
    means = table([["Model", *scores]], _by_model(summary, escaped, cell))
    return f"{means}\n" + table(
        [["", *spans], ["Sequence", *groups * len(scores)]], sequences, [mean]
    )


def _score_headings(summary: Summary, up: str, down: str) -> list[str]:
    return [
        f"{summary.label(metric)} {up if summary.higher_is_better(metric) else down}"
        for metric in summary.metrics
    ]


def _by_model(summary: Summary, escaped: Callable[[str], str], cell: Cell) -> list[list[str]]:
    columns = [_contest(summary, metric, None, cell) for metric in summary.metrics]
    return [
        list(line) for line in zip(map(escaped, summary.values("group")), *columns, strict=True)
    ]


def _by_sequence(summary: Summary, escaped: Callable[[str], str], cell: Cell) -> list[list[str]]:
    return [
        [escaped(sequence or "Mean")]
        + [text for metric in summary.metrics for text in _contest(summary, metric, sequence, cell)]
        for sequence in [*summary.values("sequence"), None]
    ]


def _contest(summary: Summary, metric: str, sequence: str | None, cell: Cell) -> list[str]:
    """A cell for each model."""
    figures = [summary.figure(metric, group, sequence) for group in summary.values("group")]
    sign = 1 if summary.higher_is_better(metric) else -1
    merits = [sign * figure.mean for figure in figures if figure]

    def rank(figure: Figure | None) -> int:
        return sum(merit > sign * figure.mean for merit in merits) if figure and merits[1:] else -1

    return [cell(_number(figure), rank(figure)) for figure in figures]


def _caption(summary: Summary) -> str:
    windows = "; ".join(f"{group}: {summary.windows(group)}" for group in summary.values("group"))
    return " ".join([f"{summary.title}.", f"Windows of {windows}.", *summary.notes()])


def _number(figure: Figure | None) -> str:
    if figure is None:
        return NOT_MEASURED
    return f"{figure.mean:z.4f}" + (
        "" if figure.deviation is None else f" ± {figure.deviation:.4f}"
    )


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)

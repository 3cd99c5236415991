"""The report's plots, as SVG whose text takes the page's colour."""

import io
from collections.abc import Callable, Sequence
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from streamrec.evaluation.results import ListScores, Results
from streamrec.evaluation.tables import ranked, rating_errors

TEXT_COLOUR = "#010203"  # a placeholder for the page's own colour, light or dark
GREY = "#8a8f98"
COLOURS = ("#2f7de1", "#e8833a", "#1fa67a", "#c85bb4", "#c9a400", "#e0524d", "#7b68d9", "#22a7c4")
DASHES = ("--", ":", "-.")
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "streamrec",
    "font.size": 10,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "grid.color": GREY,
    "grid.alpha": 0.25,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), TEXT_COLOUR),
}


def plots(results: Results, task: str) -> list[str]:
    colours = {name: COLOURS[n % len(COLOURS)] for n, name in enumerate(results.recommenders)}
    if task == "ratings":
        bars = [(name, mae, 0.0) for mae, _, name in rating_errors(results)]
        return [_svg(lambda axes: _bars(axes, bars, colours, "Mean absolute error"), len(bars))]
    scored, label = ranked(results, task), f"Hit rate@{results.count}"
    bars = [(name, s.hit_rate, s.margin) for name, s in scored]

    def lines(field: str, x: str, y: str) -> str:
        return _svg(lambda axes: _lines(axes, scored, field, colours, x, y), len(bars))

    figures = [_svg(lambda axes: _bars(axes, bars, colours, label), len(bars))]
    if results.count > 1:
        figures.append(lines("hit_rate_by_length", "Length of the list", "Hit rate"))
    if len(scored[0][1].hit_rate_over_time) > 1:
        figures.append(lines("hit_rate_over_time", "Period of the questions, in order", label))
    return figures


def _bars(
    axes: Axes, bars: Sequence[tuple[str, float, float]], colours: dict[str, str], label: str
) -> None:
    names, values, margins = zip(*bars, strict=True)
    fills, whiskers = [colours.get(name, GREY) for name in names], margins if any(margins) else None
    axes.barh(names, values, 0.62, xerr=whiskers, color=fills, ecolor=TEXT_COLOUR)
    axes.invert_yaxis()
    axes.set_xlim(left=0)
    axes.set_xlabel(label)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")


def _lines(
    axes: Axes,
    scored: Sequence[tuple[str, ListScores]],
    field: str,
    colours: dict[str, str],
    x: str,
    y: str,
) -> None:
    dashes = dict(zip(sorted(n for n, _ in scored if n not in colours), DASHES, strict=False))
    for name, scores in scored:
        rates, label = getattr(scores, field), name.replace("baseline: ", "baseline:\n")
        colour, dash = colours.get(name, GREY), dashes.get(name, "-")
        axes.plot(range(1, len(rates) + 1), rates, label=label, color=colour, linestyle=dash)
    axes.set(xlabel=x, ylabel=y, ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(axis="y")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8)


def _svg(draw: Callable[[Axes], None], rows: int) -> str:
    with rc_context(STYLE):
        figure = Figure((5.6, 1.0 + 0.24 * max(rows, 6)), layout="constrained")
        draw(figure.subplots())
        file = io.StringIO()
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(file, format="svg", transparent=True, metadata=no_metadata)
    svg = file.getvalue()
    return svg[svg.index("<svg") :].replace(TEXT_COLOUR, "currentColor")

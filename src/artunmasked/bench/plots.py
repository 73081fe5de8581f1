"""Draw a table as its `plot` says."""

from collections import defaultdict

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from artunmasked.bench.report import Cell, Plot, Table, heading

Series = dict[str, dict[Cell, float]]

_WIDE_RANGE = 30  # from which an axis is logarithmic


def draw(table: Table, plot: Plot, caption: str) -> Figure:
    """With two columns in `by`, each value of the first has a panel of its own."""
    panels: dict[str, Series] = defaultdict(lambda: defaultdict(dict))
    for row in table.rows:
        names = [str(row[column]) for column in plot.by]
        panel = names.pop(0) if len(names) > 1 else ""
        for column in plot.ys:
            if isinstance(value := row.get(column), int | float):
                label = ", ".join([*names, heading(column)] if len(plot.ys) > 1 or not names else names)
                panels[panel][label][row[plot.x]] = value
    figure = Figure(figsize=(9, 1.5 + 3 * len(panels)), layout="constrained")
    figure.suptitle(table.title)
    figure.supxlabel(caption, fontsize="small", wrap=True)
    for place, (title, series) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(len(panels), 1, place, title=title)
        unit = heading(plot.ys[0] if len(plot.ys) == 1 else _ending(plot.ys))
        if isinstance(table.rows[0][plot.x], str):
            _bars(axes, series, unit)
        else:
            _lines(axes, series, heading(plot.x), unit)
        if len(series) > 1 or plot.by:
            axes.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def _bars(axes: Axes, series: Series, unit: str) -> None:
    names, height = list(dict.fromkeys(name for values in series.values() for name in values)), 0.8 / len(series)
    for number, (label, values) in enumerate(series.items()):
        places = [names.index(name) - 0.4 + (number + 0.5) * height for name in values]
        axes.barh(places, list(values.values()), height, label=label)
    axes.set_yticks(range(len(names)), list(map(str, names)))
    axes.invert_yaxis()
    axes.set(xlabel=unit, xscale=_scale([value for values in series.values() for value in values.values()]))


def _lines(axes: Axes, series: Series, across: str, unit: str) -> None:
    for label, values in series.items():
        axes.plot([float(place or 0) for place in values], list(values.values()), "o-", label=label)
    heights = [value for values in series.values() for value in values.values()]
    scale = _scale(heights)
    places = [float(place or 0) for values in series.values() for place in values]
    axes.set(xlabel=across, ylabel=unit, xscale=_scale(places), yscale=scale)
    if scale == "linear":
        axes.set_ylim(0, 1.1 * max(heights) or 1)


def _scale(values: list[float]) -> str:
    return "log" if 0 < _WIDE_RANGE * min(values) < max(values) else "linear"


def _ending(columns: tuple[str, ...]) -> str:
    """Return the unit that some columns share: what follows the first word of the shortest."""
    return min(columns, key=len).partition("_")[2]

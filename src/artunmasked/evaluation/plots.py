"""Draw a report. The figures belong to no window and to no global state."""

from collections.abc import Iterator
from typing import get_args

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ticker import FuncFormatter, MaxNLocator

from artunmasked.evaluation.rates import CONFIDENCE
from artunmasked.evaluation.report import Report
from artunmasked.evaluation.sections import SECTIONS, Row, Section, rows
from artunmasked_client.results import Verdict

PLOTS = ("verdicts", *(section.name for section in SECTIONS), "roc")

_MOST_GROUPS = 40
_LONGEST_NAME = 36
_INK = "#0b5d8f"
_PERCENT = FuncFormatter(lambda share, _: f"{100 * share:.4g}%")


def plots(report: Report) -> Iterator[tuple[str, Figure]]:
    """Yield those of `PLOTS` that the report has figures for."""
    if report.classes:
        yield "verdicts", _verdicts(list(rows(report)))
    for section in SECTIONS:
        if found := section.rows(report):
            yield section.name, _rates(section, found)
    if report.detection.curve:
        yield "roc", _roc(report)


def _verdicts(every: list[Row]) -> Figure:
    figure, [axes], shown = _panels("Verdicts, by true class", every, panels=1, width=6)
    counts = np.array([list(row.figures.verdicts.values()) for row in shown])
    shares = counts / counts.sum(axis=1, keepdims=True)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (down, across), count in np.ndenumerate(counts):
        if count:
            colour = "white" if shares[down, across] > 0.55 else "black"
            axes.text(across, down, f"{count:,}", ha="center", va="center", color=colour)
    axes.set_xticks(range(counts.shape[1]), get_args(Verdict))
    axes.xaxis.tick_top()
    figure.colorbar(image, format=_PERCENT, label="share of the row")
    return figure


def _rates(section: Section, every: list[Row]) -> Figure:
    measures = [measure for measure in section.headings if any(measure in row.figures.rates for row in every)]
    title = f"{section.title}, with {CONFIDENCE:.0%} intervals"
    figure, panels, shown = _panels(title, every, panels=len(measures), width=2.4)
    for axes, measure in zip(panels, measures, strict=True):
        for down, row in enumerate(shown):
            if rate := row.figures.rates.get(measure):
                reach = [[rate.value - rate.low], [rate.high - rate.value]]
                axes.errorbar(rate.value, down, xerr=reach, fmt="o", color=_INK if row.is_group else "black")
        axes.set_title(section.headings[measure], fontsize="medium")
        axes.xaxis.set(major_locator=MaxNLocator(4, steps=[1, 2, 5, 10]), major_formatter=_PERCENT)
        axes.grid(color="0.92")
    return figure


def _roc(report: Report) -> Figure:
    detection = report.detection
    figure = Figure(figsize=(7, 5), layout="constrained")
    axes = figure.subplots()
    area = f"AUC {report.overall.auc}" if report.overall.auc else "ROC"
    axes.plot(*np.transpose(detection.curve), color=_INK, label=area)
    chance = np.append(0, np.geomspace(0.1 / detection.human, 1))
    axes.plot(chance, chance, ":", color="0.5", label="chance")
    for point, marker in zip(detection.operating_points, "os", strict=False):
        label = f"{point.caught} caught at {100 * point.budget:g}% accused"
        axes.plot(point.accused.value, point.caught.value, marker, color="black", label=label)
    # Logarithmic, since only low rates of accusation are of use, down to the rate of one image.
    axes.set_xscale("symlog", linthresh=10.0 ** -len(str(detection.human)) * 10, linscale=0.5)
    axes.set(xlim=(0, 1), ylim=(0, 1.01), title="Detection, by the probability from pixels")
    axes.set(xlabel=f"accused, of {detection.human:,} human images")
    axes.set(ylabel=f"caught, of {detection.generated:,} generated images")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(_PERCENT)
    axes.grid(color="0.92")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure


def _panels(title: str, every: list[Row], *, panels: int, width: float) -> tuple[Figure, list[Axes], list[Row]]:
    """Return a figure of panels side by side that share named rows, and the rows that it has room for."""
    groups = sorted((row for row in every if row.is_group), key=lambda row: -row.figures.files)
    left_out = set(map(id, groups[_MOST_GROUPS:]))
    shown = [row for row in every if id(row) not in left_out]
    names = [_legible(row.name) for row in shown]
    size = (1.5 + 0.09 * max(map(len, names)) + width * panels, 1.4 + 0.28 * len(shown))
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(f"{title}\n(the {_MOST_GROUPS} largest of {len(groups):,} groups)" if left_out else title)
    axes = list(figure.subplots(1, panels, sharey=True, squeeze=False)[0])
    axes[0].set_yticks(range(len(shown)), names, parse_math=False)
    axes[0].set_ylim(len(shown) - 0.5, -0.5)
    for text, row in zip(axes[0].get_yticklabels(), shown, strict=True):
        text.set_fontweight("normal" if row.is_group else "bold")
    return figure, axes, shown


def _legible(name: str) -> str:
    """Spell out the characters that the font would draw as identical boxes, and shorten the middle."""
    font = get_font(findfont(FontProperties()))
    text = "".join(
        each if each.isprintable() and font.get_char_index(ord(each)) else ascii(each)[1:-1] for each in name
    )
    half = _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[:half]}…{text[1 - half :]}"

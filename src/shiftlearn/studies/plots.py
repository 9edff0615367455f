"""Scores against each axis of a study."""

import json
from collections import defaultdict

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from shiftlearn.evaluation.figures import STYLE
from shiftlearn.studies.summary import Row

MOST_CURVES = 11
"""The baseline, and as many as there are colours."""


def against(axis: str | None, rows: list[Row], metric: str) -> list[Figure]:
    """One figure per combination of the other axes: the scores, and the gains with intervals."""
    panels: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        panels[", ".join(f"{k} {v}" for k, v in row.cell.items() if k != axis)].append(row)
    draw = _figure if len({row.method for row in rows}) <= MOST_CURVES else _listed
    with rc_context(STYLE):
        return [draw(axis, own, metric, title) for title, own in panels.items()]


def _listed(axis: str | None, rows: list[Row], metric: str, title: str) -> Figure:
    """A line per method, and a colour per value of the axis."""
    names = list(dict.fromkeys(row.name for row in rows if row.gain))
    series: dict[str, list[tuple[int, float, float]]] = defaultdict(list)
    for row in rows:
        if row.gain:
            label = f"{axis} {row.cell[axis]}" if axis else metric
            series[label].append(
                (names.index(row.name), 100 * row.gain.mean, 100 * row.gain.margin)
            )
    figure = Figure((9.6, 1.2 + 0.22 * len(names)), layout="constrained")
    axes = figure.subplots()
    for number, (label, points) in enumerate(series.items()):
        line, gain, margin = np.array(points).T
        offset = 0.6 * ((number + 0.5) / len(series) - 0.5)
        axes.errorbar(gain, line + offset, xerr=margin, fmt="o", markersize=4, label=label)
    axes.axvline(0, color="black", linewidth=1)
    axes.set_yticks(range(len(names)), names)
    axes.set(
        xlabel=f"Gain over {rows[0].baseline}, 95% interval", title=title, ylim=(len(names), -1)
    )
    figure.legend(loc="outside right center", frameon=False)
    return figure


def _figure(axis: str | None, rows: list[Row], metric: str, title: str) -> Figure:
    figure = Figure((9.6, 3.8), layout="constrained")
    level, gain = figure.subplots(1, 2, sharex=True)
    values = {json.dumps(value): value for value in (row.cell.get(axis or "", "") for row in rows)}
    numeric = len(values) > 1 and all(isinstance(v, int | float) for v in values.values())
    places = {key: float(v if numeric else i) for i, (key, v) in enumerate(values.items())}
    gap = 0.015 * (np.ptp(list(places.values())) or 1)
    methods = list(dict.fromkeys(row.method for row in rows))
    for number, method in enumerate(methods):
        colour = "black" if method == rows[0].baseline else f"C{number - 1}"
        for control in (False, True):
            own = [row for row in rows if (row.method, row.control) == (method, control)]
            x = np.array([places[json.dumps(row.cell.get(axis or "", ""))] for row in own])
            x, y = x + gap * (number - len(methods) / 2), [100 * row.score.mean for row in own]
            if control:
                level.plot(x, y, "o:", color=colour, markerfacecolor="white", markersize=4)
                continue
            level.plot(x, y, "o-", color=colour, label=method, markersize=4)
            paired = [(at, row.gain) for at, row in zip(x, own, strict=True) if row.gain]
            means, margins = ([100 * g[i] for _, g in paired] for i in (0, 1))
            gain.errorbar(
                [at for at, _ in paired], means, margins, fmt="o-", color=colour, markersize=4
            )
    if any(row.control for row in rows):
        level.plot([], [], "o:", color="grey", markerfacecolor="white", label="foreign deleted")
    gain.axhline(0, color="black", linewidth=1)
    for axes, label in (
        (level, f"{metric}, %"),
        (gain, f"Gain over {rows[0].baseline}, 95% interval"),
    ):
        axes.set(ylabel=label, xlabel=axis or "", title=title)
        axes.set_xticks(list(places.values()), list(map(str, values.values())))
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    return figure

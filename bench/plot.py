"""The plot of latency against offered rate."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
from clusters import Sample
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

# Told apart with any kind of colour vision.
COLOURS = ("#0072b2", "#d55e00")
# Text stays text, which keeps the file small, and the same points give the same file.
SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "latency"}


def latency(curves: Mapping[str, Sequence[tuple[int, Sample]]], path: Path) -> None:
    """Draw each cluster's p50 and p99, in the format that the file's name ends with."""
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.add_subplot(xscale="log", yscale="log")
    for (name, points), colour in zip(curves.items(), COLOURS, strict=True):
        rates = [rate for rate, _ in points]
        axes.plot(rates, [it.p50_ms for _, it in points], "o-", c=colour, label=f"{name}, p50")
        axes.plot(rates, [it.p99_ms for _, it in points], ".--", c=colour, label=f"{name}, p99")
    axes.set_xlabel("10-byte puts offered a second")
    axes.set_ylabel("Latency, ms")
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(LogLocator(subs=(1, 3)))
        axis.set_major_formatter(StrMethodFormatter("{x:,g}"))
        axis.set_minor_formatter(NullFormatter())
    axes.grid(color="0.9")
    figure.legend(loc="outside upper center", ncols=2 * len(curves), frameon=False)
    with matplotlib.rc_context(SVG_STYLE):
        figure.savefig(path, metadata={"Date": None})

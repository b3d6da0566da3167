"""The plots of docs/benchmarks.md."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from harness.catalogue import OURS, SPEED_PEERS
from rarecells.io.results.output import replacing

TITLES = {"cells": "Sequencing", "events": "Cytometry"}
# Okabe and Ito's colours, which stay apart in the common kinds of colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#F0E442")
SHAPES = "o^sDvP"
LONGEST_LABEL = 48
STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    # A name with two dollar signs is no formula.
    "text.parse_math": False,
}


def look(number: int) -> dict[str, Any]:
    return {"color": COLOURS[number % len(COLOURS)], "marker": SHAPES[number % len(SHAPES)]}


@contextmanager
def drawing(path: Path, height: float) -> Iterator[Figure]:
    with rc_context(STYLE), replacing(path) as draft:
        figure = Figure(figsize=(9, height), layout="constrained")
        yield figure
        figure.savefig(draft, dpi=90)


def draw_accuracy(trials: pd.DataFrame, path: Path) -> None:
    scored = trials.dropna(subset="type_f1")
    with drawing(path, 1.8 + 0.25 * max(scored.groupby("kind")["set"].nunique(), default=0)) as figure:
        for axes, (kind, title) in zip(figure.subplots(1, 2), TITLES.items(), strict=True):
            rows = scored[scored["kind"] == kind]
            names, methods = pd.Index(rows["set"].unique()), rows.groupby("method", sort=False)
            for number, (method, runs) in enumerate(methods):
                # Each method gets a lane of its own, so that equal scores stay visible.
                places = names.get_indexer(runs["set"]) + 0.5 * ((number + 0.5) / len(methods) - 0.5)
                axes.scatter(runs["type_f1"], places, label=method, s=26, **look(number))
            axes.set_yticks(range(len(names)), names.str[:LONGEST_LABEL])
            axes.hlines(np.arange(1, len(names)) - 0.5, 0, 1, color="#dddddd", linewidth=0.6)
            axes.set(title=title, xlabel="mean F1 of the rare types", xlim=(-0.03, 1.03), ylim=(len(names) - 0.5, -0.5))
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=2)


def draw_speed(trials: pd.DataFrame, path: Path) -> None:
    done = trials[(trials["purpose"] == "speed") & (trials["status"] == "ok")]
    with drawing(path, 5) as figure:
        for column, (kind, title) in zip(figure.subplots(2, 2, sharex="col").T, TITLES.items(), strict=True):
            for axes, (key, label) in zip(column, {"seconds": "wall s", "peak_gib": "peak GiB"}.items(), strict=True):
                for number, method in enumerate([OURS, *SPEED_PEERS[kind]]):
                    if len(runs := done[(done["kind"] == kind) & (done["method"] == method)]):
                        axes.loglog(runs["size"], runs[key], label=method, **look(number))
                        column[0].legend()
                axes.set_ylabel(label)
                for axis in (axes.xaxis, axes.yaxis):
                    # The style turns off the formulas that logarithmic labels are written in.
                    axis.set_major_formatter("{x:,.10g}")
                    axis.set_minor_formatter("")
                if axes.lines:
                    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            column[0].set_title(title)
            column[1].set_xlabel(kind)

"""The error rate and power of the tests between conditions. docs/conditions.md has the results.

python benchmarks/designs/measure.py power            # simulated counts, beside edgeR (needs Rscript and edgeR)
python benchmarks/designs/measure.py few              # 2 replicates, 2 pairs, and trends
python benchmarks/designs/measure.py shuffles FOLDER  # a cytometry set with 12 or more subjects, labels dealt at random
"""

import json
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from rarecells import composition, flare
from rarecells.ciara.downstream.states import Sums
from rarecells.comparing.questions import Question
from rarecells.comparing.ranking import Q_VALUE, q_values
from rarecells.comparing.replicates import Replicates
from rarecells.flare.populations.tables import count_table, measure_sample
from rarecells.flare.states import marker_states

PAIR = ("treated", "control")
KINDS = ("alike", "gamma", "varied", "few cells", "a few erratic", "genes")


def two_groups(n, paired):
    subjects = np.tile(np.arange(n), 2) if paired else np.arange(2 * n)
    return pd.DataFrame({"condition": np.repeat(PAIR, n), "subject": subjects})


def simulate(kind, design, tested, fold, rng):
    """Counts (samples, features), totals, and which features change: a tenth, by `fold` up or down."""
    n_features = 2000 if kind == "genes" else 20
    shape, shares = (len(design), n_features), np.geomspace(2e-4, 0.15, n_features)
    spreads = {
        "varied": rng.lognormal(np.log(0.3), 0.5, n_features),
        "a few erratic": np.where(np.arange(n_features) % 4, 0.1, 0.8),
        "genes": 0.25 * np.sqrt(10 / rng.chisquare(10, n_features)),
    }.get(kind, 0.3)
    noise = (
        rng.gamma(spreads**-2, spreads**2, shape) if kind in ("gamma", "genes") else rng.lognormal(0, spreads, shape)
    )
    if design["subject"].duplicated().any():
        noise *= rng.lognormal(0, 0.6, shape)[design["subject"]]
    is_changed = np.isin(np.arange(n_features), rng.choice(n_features * 3 // 4, n_features // 10, replace=False))
    shares = shares * noise * float(fold) ** np.outer(tested, is_changed * rng.choice([-1, 1], n_features))
    totals = {"few cells": 3e3, "genes": 2e6}.get(kind, 1e5) * rng.uniform(0.6, 1.4, (len(design), 1))
    counts = rng.poisson(totals * shares / shares.sum(axis=1, keepdims=True))
    return counts, counts.sum(axis=1), is_changed


def ours(kind, design, counts, totals):
    pairs = [PAIR] * ("condition" in design)
    if kind != "genes":
        table = composition.contrasts(pd.DataFrame(counts), pd.Series(totals), design, pairs)
        return table.sort_values("population")["q_value"].to_numpy()
    genes = pd.DataFrame(index=range(counts.shape[1]))
    question = Question("condition", *PAIR) if pairs else Question("trend_dose", "dose", "")
    table = Sums(totals, counts, np.ones(len(genes)), genes).compare(Replicates.of(design, question))
    return q_values(table["p_value"].reindex(genes.index).to_numpy())


def edger(kind, paired, runs):
    lines = (
        " ".join(map(str, [len(totals), int(paired), int(kind == "genes"), *totals, *counts.ravel()]))
        for counts, totals, _ in runs
    )
    script = Path(__file__).with_name("edger.R")
    done = subprocess.run(
        ["Rscript", script], input="\n".join(lines) + "\n", capture_output=True, text=True, check=True
    )
    return [q_values(np.array(line.split(), float)) for line in done.stdout.splitlines()]


def rate(found, runs, fold):
    """With no change, the share of runs with a call. Otherwise, the share of the changes that are called."""
    calls = [each <= Q_VALUE for each in found]
    return np.mean([own.any() if fold == 1 else own[run[2]].mean() for own, run in zip(calls, runs, strict=True)])


def power():
    for kind, (n, paired) in product(KINDS, [(3, False), (6, False), (3, True), (6, True)]):
        if paired and kind not in ("alike", "genes"):
            continue
        design, row, rng = two_groups(n, paired), [], np.random.default_rng(1)
        for fold, n_runs in (1, 40 if kind == "genes" else 150), (2.5 if n == 3 else 2, 4 if kind == "genes" else 100):
            runs = [simulate(kind, design, design["condition"] == PAIR[0], fold, rng) for _ in range(n_runs)]
            row += [rate([ours(kind, design, *run[:2]) for run in runs], runs, fold)]
            row += [rate(edger(kind, paired, runs), runs, fold)]
        print(f"{kind}, {n} {'pairs' if paired else f'against {n}'}:", *(f"{each:.2f}" for each in row), flush=True)


def few():
    doses = np.repeat([0.0, 1, 3, 10, 30], 2)
    designs = {
        "2 against 2": two_groups(2, False),
        "2 pairs": two_groups(2, True),
        "5 doses in 10 subjects": pd.DataFrame({"trend_dose": doses, "subject": np.arange(10)}),
        "4 doses in each of 3 subjects": pd.DataFrame(
            {"trend_dose": np.arange(12.0) % 4, "subject": np.arange(12) // 4}
        ),
    }
    for (name, design), kind in product(designs.items(), KINDS):
        rng = np.random.default_rng(1)
        runs = [simulate(kind, design, np.zeros(len(design)), 1, rng) for _ in range(100 if kind == "genes" else 200)]
        print(f"{name}, {kind}: {rate([ours(kind, design, *run[:2]) for run in runs], runs, 1):.3f}", flush=True)


def shuffles(folder, n_runs=40):
    settings = json.loads((folder / "dataset.json").read_text())
    result = flare.run(folder / "samples.tsv", **{key: settings[key] for key in ("markers", "transform", "compensate")})
    counts, totals = count_table(result.assignment, result.naming, result.design)
    summaries = [measure_sample(each, result.labels(each.name), result.naming, {})[2] for each in result.samples]
    designs = {
        f"{n} {'pairs' if paired else f'against {n}'}": two_groups(n, paired)
        for n, paired in product((2, 3, 6), (0, 1))
    }
    designs["4 doses in 12 subjects"] = pd.DataFrame({"trend_dose": np.arange(12.0) % 4})
    for name, design in designs.items():
        rng, alarms, pairs = np.random.default_rng(1), np.zeros(2, int), [PAIR] * ("condition" in design)
        for _ in range(n_runs):
            dealt = design.set_axis(rng.permutation(counts.index)[: len(design)]).reindex(counts.index)
            states = marker_states(result.samples, counts, summaries, dealt, pairs)["states"]
            tables = composition.contrasts(counts, totals, dealt, pairs), states
            alarms += [table["q_value"].min() <= Q_VALUE for table in tables]
        print(f"{name}: abundance {alarms[0]}, state {alarms[1]}, of {n_runs}", flush=True)


if __name__ == "__main__":
    {"power": power, "few": few, "shuffles": shuffles}[sys.argv[1]](*map(Path, sys.argv[2:]))

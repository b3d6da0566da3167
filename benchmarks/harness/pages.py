"""The tables of docs/benchmarks.md, as Markdown."""

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from harness.catalogue import (
    API,
    CHECKS,
    KERNELS,
    ONE_CORE,
    OURS,
    PAPER,
    REPORTS,
    SPEED_PEERS,
    Catalogue,
)
from harness.public.index import PUBLIC
from harness.scoring.results import Results

SIMULATED = "simulated_"


def markdown(title: str, table: pd.DataFrame) -> str:
    if table.empty:
        return ""
    rows = [list(table.columns), *table.fillna("").to_numpy().tolist()]
    header, *body = ("| " + " | ".join(str(cell).replace("|", "\\|") for cell in row) + " |" for row in rows)
    return "\n".join([f"### {title}", "", header, "|---" * table.shape[1] + "|", *body, ""])


def figure(value: float) -> str:
    """Fewer decimals as it grows."""
    return "" if pd.isna(value) else f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def shown(trials: pd.DataFrame, describe: Callable[[Any], str]) -> list[str]:
    """A trial with no result shows its status."""
    return [describe(row) if row.status == "ok" else row.status for row in trials.itertuples()]


def group_of(name: str) -> str | None:
    if name in PUBLIC:
        return "further sets" if PUBLIC[name].role == "further" else "development sets"
    return None if name.startswith(SIMULATED) else "your sets"


def by_set(trials: pd.DataFrame, columns: list[str], describe: Callable[[Any], str], total: str) -> pd.DataFrame:
    """Sets down, methods across. The last rows join each group of real sets, for methods that finished all of it."""
    table = trials.assign(text=shown(trials, describe)).pivot(index="set", columns="method", values="text")
    table = table.loc[trials["set"].unique(), trials["method"].unique()]
    for group, own in trials.groupby(trials["set"].map(group_of), sort=False):
        runs = own.groupby("method")
        totals = runs[columns].agg(total).assign(status="ok")[runs["status"].agg(lambda each: (each == "ok").all())]
        table.loc[f"**{total} of {own['set'].nunique()} {group}**"] = pd.Series(shown(totals, describe), totals.index)
    return table.reset_index()


def page_of(tables: dict[str, pd.DataFrame], results: Results) -> str:
    notes = "".join(f"- {note}\n" for note in results.left_out)
    return "\n".join(filter(None, [notes, *(markdown(title, table) for title, table in tables.items())]))


def accuracy_page(catalogue: Catalogue, results: Results) -> str:
    def of(kind: str, task: str) -> pd.DataFrame:
        trials = results.trials
        return trials[(trials["kind"] == kind) & trials["method"].isin([OURS, PAPER, *catalogue.doing(task)])]

    def scores(trials: pd.DataFrame, *columns: str) -> pd.DataFrame:
        def describe(row: Any) -> str:
            return " / ".join(f"{getattr(row, column):z.{0 if column == 'calls' else 2}f}" for column in columns)

        return by_set(trials, list(columns), describe, "mean")

    def enriched(row: Any) -> str:
        return f"{row.enriched:.0f} of {row.marker_types:.0f}"

    tables = {
        "Sequencing: type F1 / pooled F1 / MCC / calls": scores(
            of("cells", "cells"), "type_f1", "pooled_f1", "mcc", "calls"
        ),
        "Rare types whose markers are enriched among the top genes": by_set(
            of("cells", "genes"), ["enriched", "marker_types"], enriched, "sum"
        ),
        f"Cytometry, mean of {catalogue.options.n_seeds} seeds: type F1 / MCC / populations": scores(
            of("events", "events"), "type_f1", "mcc", "calls"
        ),
    }
    return page_of(tables, results)


def formatted(values: pd.Series, pattern: str) -> pd.Series:
    return values.map(lambda value: "" if pd.isna(value) else pattern.format(value))


def conditions(trials: pd.DataFrame) -> dict[str, pd.Series]:
    patterns = {"runs": ("runs", "{:.0f}"), "cores": ("cores", "{:.0f}"), "other load": ("others_cores", "{:.1f}")}
    return {title: formatted(trials[key], pattern) for title, (key, pattern) in patterns.items()}


def whole_runs(trials: pd.DataFrame, kind: str) -> pd.DataFrame:
    if trials.empty:
        return trials
    done = trials.where(trials["status"] == "ok")
    table = {
        kind: formatted(trials["size"], "{:,}"),
        "method": trials["method"],
        "wall s": shown(trials, lambda row: figure(row.seconds)),
        "CPU s": done["cpu_seconds"].map(figure),
        "peak GiB": done["peak_gib"].map(figure),
        "planted types found": formatted(done["found"], "{:.0f} of ") + formatted(done["rare_types"], "{:.0f}"),
        **conditions(trials),
    }
    return pd.DataFrame(table)


def stage_times(stages: pd.DataFrame, kind: str, clock: str) -> pd.DataFrame:
    """Stages down, sizes across. A stage that runs several times is summed."""
    if stages.empty:
        return stages
    joined = stages.groupby(["stage", "size"], sort=False).agg({clock: "sum", "peak_gib": "max"})
    text = joined[clock].map(figure) + formatted(joined["peak_gib"], " ({:.2f})")
    table = text.unstack().reindex(stages["stage"].unique())
    return table.rename(columns=lambda size: f"{size:,} {kind}").reset_index()


def kernel_times(results: Results, kernel: str) -> pd.DataFrame:
    """Scoring in ms, or an iteration in µs for each event. A method with no result shows its status."""
    trials = results.trials[results.trials["purpose"] == kernel]
    if trials.empty:
        return trials
    rows = trials.merge(
        results.stages[["set", "method", "seconds", "cpu_seconds"]], "left", ["set", "method"], suffixes=("_whole", "")
    )
    ours = rows[rows["method"] == KERNELS[kernel]].set_index("set")

    def against_ours(clock: str) -> pd.Series:
        return (rows[clock] / rows["set"].map(ours[clock])).map(figure)

    if kernel == "scoring":
        # The peer's worker processes are missing from its CPU time.
        unit, times = "ms", 1e3 * rows["seconds"]
        extra = {"scores equal to ours": formatted(rows["equal_scores"], "{:.1%}")}
    else:
        unit, times, extra = "µs", 1e6 * rows["seconds"] / rows["size"], {"CPU ÷ ours": against_ours("cpu_seconds")}
    table = {
        "set": rows["set"].str.removeprefix("scoring_"),
        "method": rows["method"],
        f"wall {unit}": shown(rows.assign(time=times), lambda row: figure(row.time)),
        "wall ÷ ours": against_ours("seconds"),
    }
    return pd.DataFrame(table | extra | conditions(rows))


def ratios(trials: pd.DataFrame) -> Iterator[list[str]]:
    """How many times as much the first of two whole runs took as the second."""
    runs = trials.set_index(["size", "kind", "method"])
    for size, kind, _ in runs.query("method == @OURS").index:
        ours = size, kind, OURS
        pairs = {
            **{f"{peer} ÷ ours": [(size, kind, peer), ours] for peer in SPEED_PEERS[kind]},
            "ours on one core ÷ on all": [(size, kind, ONE_CORE), ours],
            "ours ÷ ours on a tenth": [ours, (size / 10, kind, OURS)],
        }
        for work, pair in pairs.items():
            if all(run in runs.index for run in pair):
                first, second = (runs.loc[run] for run in pair)
                unfinished = {first["status"], second["status"]} - {"ok"}
                shares = (figure(first[key] / second[key]) for key in ("seconds", "cpu_seconds", "peak_gib"))
                yield [f"{size:,} {kind}: {work}", *([min(unfinished), "", ""] if unfinished else shares)]


def speed_page(results: Results) -> str:
    trials, stages = results.trials, results.stages
    whole = trials[trials["purpose"] == "speed"]
    tables = {"Ratios": pd.DataFrame(ratios(whole), columns=["work", "wall time", "CPU time", "peak memory"])}
    for kind, runs in whole.groupby("kind"):
        own = stages[stages["set"].isin(runs["set"])]
        core = own[own["method"] == OURS]
        further = own[own["method"].isin([REPORTS, CHECKS]) & ~own["stage"].isin(core["stage"])]
        further = further[further["method"] == further.groupby(["stage", "size"])["method"].transform("first")]
        tables[f"Whole runs on {kind}"] = whole_runs(runs, kind)
        tables[f"Stages on {kind}: wall s (peak GiB)"] = stage_times(core, kind, "seconds")
        # These jobs share the cores with one another, so their wall times say little.
        tables[f"Further features on {kind}: CPU s (peak GiB)"] = stage_times(further, kind, "cpu_seconds")
        tables[f"The Python API on {kind}: CPU s"] = stage_times(own[own["method"] == API], kind, "cpu_seconds")
    tables["Whole runs on shallow cells"] = whole_runs(trials[trials["purpose"] == "shallow"], "cells")
    tables["Gene scoring alone"] = kernel_times(results, "scoring")
    tables["One iteration, for each event"] = kernel_times(results, "iteration")
    recalled = trials[(trials["method"] == OURS) & trials["rare_recall"].notna()]
    tables["Exact neighbours of rare cells that the graph has"] = pd.DataFrame(
        {"cells": recalled["size"].map("{:,}".format), "recall": recalled["rare_recall"].map("{:.3f}".format)}
    )
    return page_of(tables, results)

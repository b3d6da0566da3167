"""The sections of FLARE's report that come from its tables alone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rarecells import wording
from rarecells.charts.colours import BLUE_TO_RED, BLUES, CATEGORIES, VIRIDIS, Ramp, shades_of
from rarecells.charts.kinds import Block, curves, density, heat_map
from rarecells.charts.svg import Axis, Drawing, Panel
from rarecells.comparing.ranking import Q_VALUE
from rarecells.flare.populations.tables import RISE_LOG2_FOLD_CHANGE
from rarecells.flare.report.cards import LevelCards
from rarecells.flare.report.checks import detector_words, saturations
from rarecells.flare.report.plots import SIDE, EventPlots, quantiles_of, separation
from rarecells.flare.report.tree import main_groups, populations_under
from rarecells.flare.results.data import ResultData
from rarecells.report.changes import ADJUSTED, TITLE, as_sentence, change_table, changed, contrast_names, fold_words
from rarecells.report.page import Columns, Figure, Section, Table

MOST_HOVERED = 6000
MATERIAL_GAIN = 0.1
"""In the bound for each event: a likelihood that still rises by 10% with each update."""
MOST_CHANGES_DRAWN = 3
MOST_BY_SAMPLE = 24
MOST_COLOURED = 150_000
BRANCH_COLOURS = CATEGORIES[1:]
"""Without vermilion, which marks a finding."""
SAMPLE_COLUMNS: Columns = {
    "sample": ("Sample", str),
    "group": ("Group", str),
    "n_events": ("Recorded", wording.count),
    "n_invalid": ("Impossible value", wording.count),
    "n_outside_gate": ("Outside the gate", wording.count),
    "n_cleaned": ("Removed by clean-up", wording.count),
    "n_outlier": ("Outliers", wording.count),
    "n_assigned": ("In a population", wording.count),
    "n_at_margin": ("Saturated", wording.count),
    "detectors": ("On the detector", str),
}


def figure(level: ResultData, name: str, title: str, caption: str, drawing: Drawing) -> Figure:
    if level.name:
        name, title = f"zoom_{level.name}_{name}", f"{title} in zoom {level.name}"
    return Figure(name, title, caption, drawing)


def typical_values(level: ResultData) -> pd.DataFrame:
    """Populations × markers: the mean of the samples' medians, weighted by their events."""
    medians, names = level.tables["medians"], level.populations["population"]
    sums = medians[level.assignment.model.markers].mul(medians["n_events"], axis=0).groupby(medians["population"]).sum()
    return sums.div(medians.groupby("population")["n_events"].sum(), axis=0).loc[names].dropna()


def share_block(level: ResultData, populations: pd.Index) -> Block:
    table = level.tables["abundance"].pivot(index="population", columns="sample", values="fraction")
    samples = level.tables["samples"].sort_values("condition", kind="stable")["sample"]
    shares = table.loc[populations, samples]
    logs = np.log10(100 * shares.where(shares > 0))
    ramp = Ramp("Share, log10 of %", BLUES, np.floor(logs.min(axis=None)), np.ceil(logs.max(axis=None)))
    return Block(shares, logs, ramp, wording.percent if shares.size <= MOST_HOVERED else None)


def population_section(levels: Sequence[ResultData]) -> Section:
    whole, ramp = typical_values(levels[0]), Ramp("Marker, low to high", VIRIDIS)
    figures, by_sample = [], []
    for level in levels:
        if (values := typical_values(level)).empty:
            continue
        low, high = pd.concat([whole, values]).agg(["min", "max"]).to_numpy()
        span = np.maximum(high - low, 1e-9)
        drawing = heat_map(Block(values, (values - low) / span, ramp), share_block(level, values.index))
        figures.append(figure(level, "populations", "Markers and abundance by sample", "", drawing))
        is_drawn = 1 < len(level.samples) <= MOST_BY_SAMPLE
        for name, rows in level.tables["medians"].groupby("sample", sort=False) if is_drawn else ():
            own = rows.set_index("population").loc[values.index, values.columns]
            drawing = heat_map(Block(own, (own - low) / span, ramp, None))
            by_sample.append(figure(level, f"markers_in_{name}", str(name), "", drawing))
    text = "Median markers, each scaled from its lowest population to its highest. A blank is a population's absence."
    return Section(
        "Markers of every population", text, figures, folded=by_sample, folded_title="The markers in each sample"
    )


def branch_figures(plots: EventPlots) -> list[Figure]:
    """The largest branches of the tree, each in its own colour, on the markers that best tell them apart."""
    level, values = plots.levels[0], plots.gated.values
    tree, members, step = level.tables["tree"], plots.members[""], len(values.T) // MOST_COLOURED + 1
    leaves = {each: populations_under(tree, each) or [each] for each in main_groups(level, len(BRANCH_COLOURS))}
    drawn = {
        name: np.concatenate([members[each][::step] for each in own])
        for name, own in leaves.items()
        if set(own) <= set(members)
    }
    if len(drawn) < 2 or len(values) < 2:
        return []
    quantiles = [quantiles_of(values[:, events]) for events in drawn.values()]
    apart = np.array([separation(*pair) for pair in combinations(quantiles, 2)])
    order = np.argsort(-apart.sum(axis=0), kind="stable").tolist()[:4]
    legend, figures = dict(zip(drawn, BRANCH_COLOURS, strict=False)), []
    for number, (x, y) in enumerate(pairs := list(zip(order[::2], order[1::2], strict=False)), 1):
        panel = Panel(plots.axes[x], plots.axes[y], SIDE, SIDE, legend if number == len(pairs) else None)
        for name, events in drawn.items():
            density(panel, values[x, events], values[y, events], stops=shades_of(legend[name]))
        figures.append(Figure(f"branches_{number}", "Main branches", "", panel))
    return figures


def change_heat_map(level: ResultData) -> Iterator[Figure]:
    table, ranks = level.tables["contrasts"], 100 * typical_values(level).rank(pct=True)
    table = table[table["population"].isin(ranks.index)]
    table = table.assign(contrast=contrast_names(table))
    changed = table[(table["log2_fold_change"].abs() > RISE_LOG2_FOLD_CHANGE) | (table["q_value"] <= Q_VALUE)]
    if len(names := pd.Index(changed.sort_values("log2_fold_change", ascending=False)["population"].unique())):
        changes = table.pivot_table("log2_fold_change", "population", "contrast").loc[names]
        most = np.ceil(changes.abs().max(axis=None))
        drawing = heat_map(
            Block(ranks.loc[names], ranks.loc[names], Ramp("Marker, percentile", VIRIDIS, 0, 100)),
            share_block(level, names),
            Block(changes, changes, Ramp("log2 fold change", BLUE_TO_RED, -most, most), fold_words),
        )
        caption = f"more than twofold, whether or not by chance, or at q ≤ {Q_VALUE}."
        yield figure(level, "changes", "Populations that differ", caption, drawing)


def change_sections(cards: LevelCards, have_cards: Sequence[str]) -> list[Section]:
    """The strongest changes that have no card are drawn here."""
    level, table = cards.level, cards.level.tables["contrasts"]
    if table.empty:
        return []
    found, rows = changed(table), level.populations.set_index("population", drop=False)
    others = [name for name in found["population"].unique() if name not in have_cards][:MOST_CHANGES_DRAWN]
    figures = [
        replace(each, title=name, caption=each.title)
        for name in others
        for each in cards.figures(rows.loc[name].to_dict())
    ]
    text = f"A share is the mean over the replicates. {as_sentence(ADJUSTED)} They allow for batches and pairs."
    return [
        Section(
            TITLE,
            text + " No population changed clearly." * bool(found.empty and table["q_value"].notna().any()),
            figures,
            [change_table("changed", found, cards.what)] * (not found.empty),
            list(change_heat_map(level)),
            "The comparison of every population",
            folded_tables=[change_table("contrasts", table, cards.what)],
        )
    ]


def training_words(bounds: NDArray[np.floating]) -> str:
    updates = f"took {wording.counted(len(bounds), 'update')} of the full model."
    if len(bounds) < 2:
        return updates
    gain = bounds[-1] - bounds[-2]
    advice = " A larger `max_iterations` would let it rise further." * bool(gain >= MATERIAL_GAIN)
    return f"{updates} The last raised the bound by {wording.rounded(gain, 2)} for each event.{advice}"


def convergence_section(levels: Sequence[ResultData]) -> Section:
    figures = []
    for level in (level for level in levels if len(level.assignment.model.bounds)):
        bounds = pd.Series(level.assignment.model.bounds, np.arange(len(level.assignment.model.bounds)) + 1)
        caption = training_words(level.assignment.model.bounds)
        axes = Axis.linear("Update", bounds.index, whole=True), Axis.linear("Bound for each event", bounds)
        figures.append(figure(level, "convergence", "Training", caption, curves(*axes, {"": bounds})))
    return Section("Convergence", "The variational bound, at each update of the full model on every event.", figures)


def exclusion_section(level: ResultData) -> Section:
    samples = level.tables["samples"].copy()
    samples["group"] = samples["condition"].replace("", None).fillna(samples["role"])
    samples["n_invalid"] = samples["n_not_finite"] + samples["n_absurd"]
    samples["detectors"] = [
        detector_words(saturations(level, each, level.labels(each.name)["at_margin"])) or None for each in level.samples
    ]
    samples["n_cleaned"] = samples["sample"].map(level.tables["cleanup"].groupby("sample")["n_events"].sum())
    n_events, n_assigned = samples["n_events"].sum(), samples["n_assigned"].sum()
    text = (
        f"{n_events - n_assigned:,} of the {n_events:,} recorded events are in no population. "
        "Saturated events are assigned, but do not shape the model."
    )
    return Section("Events of each sample", text, tables=[Table.of("samples", samples, SAMPLE_COLUMNS)])

"""The tables of an analysis or a zoom."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from rarecells import composition
from rarecells.arrays import Floats, Integers
from rarecells.comparing.ranking import Q_VALUE
from rarecells.flare.clones.comparison import new_populations
from rarecells.flare.clones.verdicts import detection_table
from rarecells.flare.populations.batches import alignment_columns, follows_batch
from rarecells.flare.populations.findings import apartness, doubts, with_findings
from rarecells.flare.populations.flags import Symptoms, flag_texts, supporting_samples
from rarecells.flare.populations.labels import GATED, STATUS_NAMES, UNASSIGNED, Assignment, Labels, in_region
from rarecells.flare.populations.levels import Drawn, Levels, Yardstick
from rarecells.flare.populations.naming import Naming
from rarecells.flare.populations.tree import share_of_continuum, tree_table
from rarecells.flare.states import marker_states
from rarecells.flare.workspace import workspace_tables
from rarecells.flare.zoom.matches import zoom_tables
from rarecells.io.cytometry.cleanup.plan import usual_borders
from rarecells.io.cytometry.cleanup.steps import Border
from rarecells.io.cytometry.cleanup.tables import cleanup_cautions, cleanup_tables
from rarecells.io.cytometry.sample import decide_cleanups
from rarecells.io.events import Sample, Status
from rarecells.io.results.output import replacing
from rarecells.io.results.tables import write_tables
from rarecells.io.sheets.names import zoom_of
from rarecells.kernels.cells.blocks import map_threads
from rarecells.kernels.mixture.tiles import one_blas_thread
from rarecells.options.flare import TableOptions

logger = logging.getLogger(__name__)

RISE_LOG2_FOLD_CHANGE = 1.0
RISE_P_VALUE = 0.05
EVENTS_FOR_A_VARIANCE = 1000
EVENTS_AT_ONCE = 2_000_000
"""Each thread holds a whole sample, so fewer threads measure large ones."""
NOTHING_HERE = "nothing here"
TABLES_JOB = "write_tables"


def count_table(assignment: Assignment, naming: Naming, design: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """samples × populations, and each sample's gated events."""
    counts = assignment.counts() @ np.eye(len(naming.names), dtype=np.int64)[naming.merged_into]
    return pd.DataFrame(counts, design.index, naming.names), pd.Series(assignment.gated_counts(), design.index)


def risen_populations(
    assignment: Assignment, naming: Naming, design: pd.DataFrame, condition: str, pairs: Sequence[tuple[str, str]]
) -> list[str]:
    """Those that rose over a reference of `pairs`; without one, over any other condition."""
    others = [(condition, other) for other in design["condition"].dropna().unique() if other != condition]
    pairs = [pair for pair in pairs if pair[0] == condition] or others
    table = composition.contrasts(*count_table(assignment, naming, design), design, pairs)
    table = table[(table["variable"] == "condition") & (table["condition"] == condition)]
    risen = table.loc[has_risen(table), ["population", "reference", "log2_fold_change", "p_value", "q_value"]]
    if risen.empty:
        logger.warning('No population rose in "%s". To zoom all the same, name `populations`.', condition)
    else:
        logger.info('These populations rose in "%s":\n%s', condition, risen.to_string(index=False, na_rep=""))
    return list(risen["population"].unique())


def has_risen(contrasts: pd.DataFrame) -> pd.Series:
    """A rise is significant, or a doubling that is so by itself, or a doubling that cannot be tested."""
    change, is_doubtful = contrasts["log2_fold_change"], contrasts["p_value"] > RISE_P_VALUE
    return ((change > 0) & (contrasts["q_value"] <= Q_VALUE)) | ((change >= RISE_LOG2_FOLD_CHANGE) & ~is_doubtful)


def population_rows(labels: Labels, naming: Naming) -> list[Integers]:
    population = np.append(naming.merged_into, len(naming.names)).astype(np.int16)[labels["population"]]
    ends = np.bincount(population, minlength=len(naming.names)).cumsum()
    return np.split(np.argsort(population, kind="stable"), ends)[: len(naming.names)]


def channel_summary(sample: Sample, values: Floats, channels: Sequence[int]) -> Floats:
    """(2, channels): medians and variances on the channels' scales, from untransformed values (channels, events).

    Values that are not finite, in a channel not modelled, are left out.
    """
    if not (n_events := values.shape[1]):
        return np.full((2, len(channels)), np.nan, np.float32)
    ordered = np.sort(values)
    if not np.isfinite(ordered[:, [0, -1]]).all():
        rows = zip(ordered, channels, strict=True)
        return np.hstack([channel_summary(sample, row[None, np.isfinite(row)], [channel]) for row, channel in rows])
    # A transform keeps the order, so only the values that are picked need it.
    places = np.r_[(n_events - 1) // 2, n_events // 2, 0 : n_events : n_events // EVENTS_FOR_A_VARIANCE + 1]
    picked = sample.transform(np.ascontiguousarray(ordered[:, places]), channels)
    return np.array([(picked[:, 0] + picked[:, 1]) / 2, picked[:, 2:].var(axis=1, dtype=float)], np.float32)


def measure_sample(
    sample: Sample, labels: Labels, naming: Naming, usual: Mapping[Status, Border]
) -> tuple[pd.DataFrame, Symptoms, Floats]:
    values, rows = sample.read_channels(0, sample.n_events, transformed=False), population_rows(labels, naming)
    keys = pd.DataFrame({"sample": sample.name, "population": naming.names, "n_events": list(map(len, rows))})
    parts = (np.ascontiguousarray(values.take(events, axis=0).T) for events in rows)
    summary = np.stack([channel_summary(sample, part, range(len(part))) for part in parts], axis=1)
    medians = pd.DataFrame(summary[0], columns=list(sample.channels))
    gated = np.flatnonzero(np.isin(labels["status"], GATED))
    symptoms = Symptoms.of(sample, values, rows, gated, labels["at_margin"], usual)
    return keys.join(medians.rename(columns={name: f"{name} (channel)" for name in keys})), symptoms, summary


def sample_table(assignment: Assignment, design: pd.DataFrame) -> pd.DataFrame:
    """Where each sample's events went, and its staining shift in transformed units."""
    model, statuses = assignment.model, assignment.status_counts()
    table = design.reset_index().assign(n_events=statuses.sum(axis=1), n_gated=assignment.gated_counts())
    table[[f"n_{status}" for status in STATUS_NAMES]] = statuses
    table["n_at_margin"] = [np.count_nonzero(labels["at_margin"]) for labels in assignment.labels]
    shifts = (model.mixture.shifts * model.scaling.scale).round(4) + 0.0
    for name, values in (("shift", shifts), ("gain", model.scaling.gains.round(3))):
        table = table.join(pd.DataFrame(values, columns=[f"{name}_{marker}" for marker in model.markers]))
    return table.join(alignment_columns(model))


@one_blas_thread()
def tabulate(
    assignment: Assignment,
    samples: Sequence[Sample],
    design: pd.DataFrame,
    naming: Naming,
    options: TableOptions,
) -> dict[str, pd.DataFrame]:
    """Every table but the events', by the name of its file."""
    model = assignment.model
    logger.debug("Measuring the populations in each sample")
    counts, totals = count_table(assignment, naming, design)
    usual = usual_borders(decide_cleanups([sample for sample in samples if not sample.is_control]))
    measured = map_threads(
        lambda each: measure_sample(*each, naming, usual),
        zip(samples, assignment.labels, strict=True),
        most=EVENTS_AT_ONCE // max(sample.n_events for sample in samples) + 1,
    )
    medians, symptoms, summaries = zip(*measured, strict=True)
    parts = naming.merged_into == np.arange(len(naming.names))[:, None]
    is_pooled = np.array([not sample.is_control for sample in samples])
    pooled, pooled_totals = counts.to_numpy()[is_pooled], totals[is_pooled]
    sizes, is_new = pooled.sum(axis=0), new_populations(assignment, naming)
    fractions = sizes / max(pooled_totals.sum(), 1)
    is_zoom = bool(zoom_of(model.populations[0]))
    is_empty = is_zoom and not sizes.any()
    drawn = Drawn.of(assignment, samples)
    yardstick = Yardstick.of(assignment, samples, drawn)
    levels_of = partial(Levels.of, assignment, drawn, yardstick)
    levels = levels_of(naming, options.phenotypes)
    leaf_sizes = assignment.counts()[is_pooled].sum(axis=0)
    tree = tree_table(
        naming, leaf_sizes, pooled_totals.sum(), levels.signatures, lambda nodes: levels_of(nodes, None).signatures
    )
    leaves = tree[tree["kind"] == "population"]
    populations = pd.DataFrame(
        {
            "population": naming.names,
            "n_events": sizes,
            "fraction": fractions,
            "rare": (fractions <= options.rare_fraction) & (not is_empty),
            "parent": leaves["parent"].to_numpy(),
            "fraction_of_parent": leaves["fraction_of_parent"].to_numpy(),
            "signature": NOTHING_HERE if is_empty else levels.signatures,
            "suggested_name": "" if is_empty else levels.suggested_names,
            "n_samples": supporting_samples(pooled),
            "flags": flag_texts(
                pooled,
                pooled_totals.to_numpy(),
                list(compress(symptoms, is_pooled)),
                levels.levels,
                {
                    "autofluorescent": np.full(len(sizes), yardstick.is_unstained),
                    "batch": follows_batch(counts[is_pooled], pooled_totals, design[is_pooled]),
                    "new": is_new,
                },
            ),
            "in_continuum": share_of_continuum(naming) < 1,
            "model_populations": [",".join(np.array(model.populations)[own]) for own in parts],
        }
    )
    tables = {
        "abundance": composition.abundance(counts, totals, count_column="n_events"),
        "contrasts": composition.contrasts(counts, totals, design, options.contrasts),
        "levels": levels.table[:0] if is_empty else levels.table,
        "medians": pd.concat(medians, ignore_index=True),
        "samples": sample_table(assignment, design),
        "tree": tree,
        **marker_states(samples, counts, summaries, design, options.contrasts),
    }
    p_values, doubt = apartness(drawn, assignment, samples, naming), doubts(assignment, samples, naming)
    populations = with_findings(populations, p_values, doubt, tables["contrasts"])
    if assignment.evidence:
        tables["detections"] = detection_table(assignment, naming, populations, design)
    if is_zoom:
        populations["matches_signature"] = (sizes > 0) & (assignment.cuts is not None)
        tables |= zoom_tables(assignment, samples, design, options.contrasts, tables["contrasts"])
    if options.workspace:
        counted, populations["gates"] = workspace_tables(assignment, samples, naming, options)
        tables |= {} if is_zoom else {"workspace": counted}
    tables |= cleanup_tables(samples, assignment.status_counts(), [each.uncut for each in symptoms])
    for caution in () if is_zoom else cleanup_cautions(tables["cleanup"], samples):
        logger.warning("%s", caution)
    return tables | {"populations": populations}


def event_table(labels: Labels, naming: Naming) -> pa.Table:
    component = np.ascontiguousarray(labels["component"])
    unassigned = component == UNASSIGNED
    population = pa.array(naming.merged_into.astype(np.int16)[labels["population"]], mask=unassigned)
    return pa.table(
        {
            "component": pa.array(component, mask=unassigned),
            "population": pa.DictionaryArray.from_arrays(population, naming.names),
            "probability": pa.array(np.minimum(labels["probability"], 1), mask=unassigned),
            "status": pa.DictionaryArray.from_arrays(labels["status"].astype(np.int8), STATUS_NAMES),
        }
        | ({"matches": in_region(labels)} if zoom_of(naming.model.populations[0]) else {})
    )


def write_results(tables: Mapping[str, pd.DataFrame], assignment: Assignment, naming: Naming, folder: Path) -> None:
    """populations.tsv comes last, so whoever sees it can rely on the rest."""
    with replacing(folder / "events") as draft:
        draft.mkdir()

        def write(name: str, labels: Labels) -> None:
            logger.debug("Writing the labels of %s", name)
            # Without Arrow's own schema, readers get plain text where they would get categories.
            options = {"store_schema": False, "use_dictionary": ["component", "population", "status"]}
            pq.write_table(event_table(labels, naming), draft / f"{name}.parquet", **options)

        map_threads(lambda each: write(*each), zip(tables["samples"]["sample"], assignment.labels, strict=True))
    write_tables(tables, folder)

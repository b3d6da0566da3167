"""Which markers change within a population, judged by each sample's medians."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rarecells.arrays import Array, Indices
from rarecells.comparing.questions import Pairs
from rarecells.comparing.replicates import Replicates
from rarecells.comparing.states import FEWEST_MEMBERS, state_tables
from rarecells.io.events import Sample
from rarecells.kernels.changes import median_changes

LEAST_VARIANCE = 1e-6


@dataclass(frozen=True)
class Medians:
    """Of one population. They are as measured: the model's shifts for staining would take a stimulus away too."""

    sizes: Indices
    medians: Array
    """(samples, markers)."""
    variances: Array
    """(samples, markers), of the events."""
    uses: pd.Series
    """By marker, `type` or `state`."""
    design: pd.DataFrame

    def compare(self, replicates: Replicates) -> pd.DataFrame:
        """A marker that some files lack is compared among the others."""
        table, gaps = self.changes(replicates), np.isnan(self.medians.T) & replicates.weights.any(axis=0)
        for lacking in np.unique(gaps[gaps.any(axis=1)], axis=0):
            others = Replicates.of(self.design, replicates.question, self.sizes * ~lacking, FEWEST_MEMBERS)
            if others.has_both_sides:
                own = (gaps == lacking).all(axis=1)
                table[own] = self.changes(others)[own]
        return table.assign(n_samples_lacking=gaps.sum(axis=1))

    def changes(self, replicates: Replicates) -> pd.DataFrame:
        is_used = replicates.weights.any(axis=0)
        weights = (replicates.weights * self.sizes)[:, is_used]
        medians = weights @ self.medians[is_used] / replicates.sizes[:, None]
        variances = np.maximum(weights.sum(axis=0) @ self.variances[is_used] / weights.sum(), LEAST_VARIANCE)
        condition, reference = replicates.side_means(medians)
        differences, p_values = condition - reference, np.full(len(self.uses), np.nan)
        # A median that is 0 in every sample, as many in mass cytometry are, would make all others look steady.
        if (strata := replicates.plan[0]) and (varies := np.ptp(medians, axis=0) > LEAST_VARIANCE).any():
            widths = np.sqrt(variances[varies])
            changes = median_changes(medians[:, varies] / widths, replicates.sizes, strata)
            differences[varies], p_values[varies] = widths * changes.effects, changes.p_values()
        return pd.DataFrame(
            {
                "marker": self.uses.index,
                "difference": differences,
                "p_value": p_values,
                "median_condition": condition,
                "median_reference": reference,
                "use": self.uses.to_numpy(),
            }
        )

    def values(self, feature: str) -> dict[str, Array | Indices]:
        return {"n_events": self.sizes, "median": self.medians[:, self.uses.index.get_loc(feature)]}


def marker_uses(samples: Sequence[Sample]) -> pd.Series:
    """The markers that are compared: the panel's `state` markers, and those of the model."""
    channels = (each for sample in samples for each in zip(sample.channels, sample.compensation.channels, strict=True))
    uses = {name: "state" for name, channel in channels if channel.use == "state"}
    return pd.Series(uses | dict.fromkeys(samples[0].markers, "type"))


def marker_states(
    samples: Sequence[Sample], counts: pd.DataFrame, summaries: Sequence[Array], design: pd.DataFrame, pairs: Pairs
) -> dict[str, pd.DataFrame]:
    """counts: samples × populations. summaries: by sample, the median and the variance (2, populations, channels)."""
    uses = marker_uses(samples)
    values = np.empty((2, len(samples), counts.shape[1], len(uses)))
    for place, (sample, summary) in enumerate(zip(samples, summaries, strict=True)):
        columns = pd.Index(sample.channels).get_indexer(uses.index)
        values[:, place] = np.where(columns >= 0, summary[..., columns], np.nan)

    def medians_of(population: str) -> Medians:
        medians, variances = values[:, :, counts.columns.get_loc(population)]
        return Medians(counts[population].to_numpy(), medians, variances, uses, design)

    named = "marker", "difference", "median_condition", "median_reference", "use", "n_samples_lacking"
    return state_tables(list(counts), medians_of, design, pairs, named)

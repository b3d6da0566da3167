"""The artefact checks of a population, with what the flags alone do not say."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import pandas as pd

from rarecells import wording
from rarecells.arrays import Mask
from rarecells.comparing.questions import Question, families
from rarecells.flare.populations.batches import testable_layout
from rarecells.flare.populations.flags import possible_checks
from rarecells.flare.results.data import ResultData
from rarecells.flare.results.gated import blocks_of
from rarecells.io.events import Sample, Status
from rarecells.report.changes import Key, changed, key_of
from rarecells.report.checks import checks_of
from rarecells.report.page import Check

LEAST_NAMED = 0.2
"""A detector is named if it saturates at least this share as often as the worst one."""


def saturations(level: ResultData, sample: Sample, chosen: Mask) -> Counter[str]:
    """By detector, how many of the sample's `chosen` events are at the top of its range."""
    counts, columns = Counter[str](), list(sample.ceilings)
    top, size = sample.cleanup.step(Status.OFF_SCALE).border, sample.cleanup.signals.size
    names = {sample.compensation.detectors[index]: str(each) for index, each in enumerate(sample.compensation.channels)}
    at_margin = level.labels(sample.name)["at_margin"] & chosen
    for start, stop in blocks_of(sample):
        if at_margin[start:stop].any():
            stored = sample.recording.read(start, stop, columns)[:, at_margin[start:stop]]
            for column, values in zip(columns, stored, strict=True):
                counts[names[column]] += int((values >= sample.ceilings[column]).sum())
        if top and size is not None and chosen[start:stop].any():
            is_beyond = top.beyond(sample.read_signals(start, stop))
            counts[sample.channels[size]] += int(is_beyond[chosen[start:stop]].sum())
    return +counts


def detector_words(counts: Counter[str]) -> str:
    return ", ".join(name for name, count in counts.most_common() if count >= LEAST_NAMED * max(counts.values()))


@dataclass(frozen=True)
class Checker:
    level: ResultData

    @cached_property
    def stained(self) -> list[Sample]:
        n_gated = self.level.tables["samples"]["n_gated"]
        return [each for each, n in zip(self.level.samples, n_gated, strict=True) if n and not each.is_control]

    @cached_property
    def design(self) -> pd.DataFrame:
        return self.level.tables["samples"].set_index("sample").loc[[each.name for each in self.stained]]

    @cached_property
    def untested(self) -> list[str]:
        tested = possible_checks(self.stained) | {
            "batch": testable_layout(self.design),
            "one-sample": len(self.stained) > 1,
        }
        return [name for name in tested if not tested[name]]

    def confounding(self, question: Question) -> str | None:
        """How its groups were kept apart in the laboratory. Empty if they were not, and None if that is unknown."""
        tested = question.tested(self.level.design).loc[self.design.index].dropna()
        dates = pd.Series([each.recording.keywords.get("$DATE", "") for each in self.stained], self.design.index)
        batches = self.design["batch"].fillna("")[tested.index]
        runs, apart = (batches, "in different batches") if batches.any() else (dates[tested.index], "on different days")
        if not (len(runs) and runs.all()):
            return None
        # A run for each sample is part of the spread between replicates, which the test allows for.
        if tested.groupby(runs).nunique().max() > 1 or 2 * runs.nunique() > len(runs):
            return ""
        groups = f"{question.condition} and {question.reference}"
        return f"{f'the values of {question.condition}' if question.is_trend else groups} were measured {apart}"

    @cached_property
    def confounded(self) -> dict[Key, str | None]:
        questions = chain(*families(self.level.design, self.level.options.contrasts))
        return {key_of(each.keys): self.confounding(each) for each in questions}

    def detectors(self, population: str) -> str:
        row = list(self.level.populations["population"]).index(population)
        parts = (saturations(self.level, each, self.level.codes(each.name) == row) for each in self.stained)
        return detector_words(sum(parts, Counter()))

    def richest_sample(self, population: str) -> str:
        abundance = self.level.tables["abundance"]
        own = abundance[abundance["population"] == population].set_index("sample")["n_events"][self.design.index]
        return f"{own.idxmax()} has {wording.percent(own.max() / own.sum())} of it"

    def checks(self, row: Mapping[Any, Any]) -> list[Check]:
        """row: of populations.tsv. Being new is evidence, and no check. Only a change can be confounded."""
        flags, contrasts = [flag for flag in row["flags"].split(",") if flag != "new"], self.level.tables["contrasts"]
        own = changed(contrasts[contrasts["population"] == row["population"]])
        reasons = [self.confounded.get(key_of(each)) for each in own.to_dict("records")]
        measured = {"confounded": "; ".join(filter(None, reasons))}
        measured["margin"] = self.detectors(row["population"]) if "margin" in flags else ""
        measured["one-sample"] = self.richest_sample(row["population"]) if "one-sample" in flags else ""
        untested = self.untested + ["confounded"] * (None in reasons)
        irrelevant = ["confounded"] * (not reasons) + ["one-sample"] * ("new" in row["evidence"])
        return checks_of("flare", flags + ["confounded"] * any(reasons), measured, untested, irrelevant)

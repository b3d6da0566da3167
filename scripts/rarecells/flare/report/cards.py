"""The evidence card of each finding, and its row in the list of findings."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rarecells import composition, wording
from rarecells.arrays import Indices
from rarecells.comparing.questions import Question
from rarecells.comparing.ranking import Q_VALUE
from rarecells.flare.populations.flags import least_support
from rarecells.flare.report.checks import Checker
from rarecells.flare.report.detections import detections_of, in_controls, phenotype
from rarecells.flare.report.plots import EventPlots, quantiles_of, separation
from rarecells.flare.report.tree import cell_types, descriptions, flag_titles
from rarecells.flare.results.data import ResultData
from rarecells.flare.results.sorting import boxes_of
from rarecells.io.results.file_names import file_stem
from rarecells.options.report import EventReportOptions
from rarecells.report.changes import change_words, changed, q_words
from rarecells.report.checks import verdict
from rarecells.report.page import RANKING, Card, Check, Figure, Table
from rarecells.report.prose import LEVEL

USABLE = 0.5
MOST_DEFINING, MARKERS_DRAWN = 6, 4
MOST_SAMPLES_IN_WORDS = 3


def apart_words(row: dict[str, Any]) -> str:
    if pd.isna(row["q_value"]):
        return "not tested"
    return f"yes, {q_words(row['q_value'])}" if row["q_value"] <= Q_VALUE else "no"


def signature_markers(signature: str, markers: Sequence[str]) -> list[int]:
    """In the signature's order."""
    found = (re.search(rf"(?<!\S){re.escape(marker)}{LEVEL}(?!\S)", signature) for marker in markers)
    return [marker for _, marker in sorted((each.start(), marker) for marker, each in enumerate(found) if each)]


@dataclass(frozen=True)
class Finding:
    """A population that has a card."""

    row: dict[str, Any]
    """Of populations.tsv, with the columns of `RANKING`."""
    card: Card

    @property
    def is_listed(self) -> bool:
        """The other parts of a zoom's matches are in its own section."""
        return bool(self.row["why"])

    @property
    def rank(self) -> tuple[bool, bool, bool, float, float, int]:
        """A zoom's come last. What a test sample has, then findings: those that change, the most stable, the rarest."""
        row, stability = self.row, np.nan_to_num(self.row["stability"]).round(1)
        return (
            bool(row["zoom"]),
            not row["is_detected"],
            not row["finding"],
            row["q_of_change"],
            -stability,
            row["n_events"],
        )


def ranking_table(findings: Sequence[Finding]) -> Table:
    return Table.of("ranking", pd.DataFrame([each.row for each in findings if each.is_listed]), RANKING)


@dataclass(frozen=True)
class LevelCards:
    level: ResultData
    plots: EventPlots
    strategies: pd.DataFrame
    gates: pd.DataFrame
    exports: EventReportOptions | None
    """None for a page that has no exports beside it."""

    @cached_property
    def checker(self) -> Checker:
        return Checker(self.level)

    @cached_property
    def what(self) -> dict[str, str]:
        return descriptions(self.level)

    @property
    def members(self) -> dict[str, Indices]:
        return self.plots.members[self.level.name]

    @property
    def quantiles(self) -> dict[str, NDArray[np.floating]]:
        return self.plots.quantiles[self.level.name]

    @cached_property
    def detections(self) -> dict[Any, pd.DataFrame]:
        """By population, the test samples in which it is new or has grown."""
        table = detections_of(self.plots.levels[0])
        table = table[table["detected"].fillna(True) | (table["kind"] == "expanded")]
        return dict(iter(table.sort_values("fraction", ascending=False, kind="stable").groupby("population")))

    def nearest(self, name: str) -> str | None:
        own, others = self.quantiles[name], [other for other in self.quantiles if other != name]
        if name in self.detections and (normal := self.detections[name]["nearest_normal"].iloc[0]) in others:
            return str(normal)
        return min(
            others, key=lambda other: float(np.linalg.norm(separation(own, self.quantiles[other]))), default=None
        )

    def nearest_words(self, name: str) -> str:
        """With its warnings: what lies beside doublets may be doublets too."""
        if not (nearest := self.nearest(name)):
            return wording.MISSING
        flags = self.level.populations.set_index("population")["flags"][nearest]
        titles = ", ".join(title for title in flag_titles(flags) if title != "new")
        return nearest + f" (⚠ {titles})" * bool(titles)

    def origin(self, name: str) -> str:
        """The population of the whole analysis that holds most of a zoom's population."""
        whole, own = self.plots.members[""], self.members[name]
        return max(whole, key=lambda other: np.isin(own, whole[other], kind="table").sum())

    def around(self, name: str) -> tuple[str, NDArray[np.floating], list[int]]:
        """What it is compared with, that one's quantiles, and the markers by how well they part the two."""
        nearest = self.nearest(name)
        other = self.quantiles[nearest] if nearest else quantiles_of(self.plots.sketch)
        return (
            nearest or "all events",
            other,
            np.argsort(-separation(self.quantiles[name], other), kind="stable").tolist(),
        )

    def prefix(self, name: str) -> str:
        return f"{self.level.name}_{name}" if self.level.name else name

    def figures(self, row: Mapping[Any, Any]) -> Iterator[Figure]:
        """On its signature's markers, and the one that best parts it from its neighbour.

        What a clone has gained or lost comes first.
        """
        name, plots, abundance = row["population"], self.plots, self.level.tables["abundance"]
        contrasts, groups, parting = self.level.tables["contrasts"], plots.by_role, self.around(name)[2]
        if len(own := changed(contrasts[contrasts["population"] == name])) and name not in self.detections:
            groups = plots.by_question(Question.of_row(own.iloc[0].to_dict(), self.level.design))
        markers = signature_markers(row["signature"], plots.gated.markers)[:MOST_DEFINING]
        markers = list(dict.fromkeys(markers + parting[: 1 if len(markers) > 1 else 2]))
        changes = self.detections[name][["gained", "lost"]].iloc[0].dropna() if name in self.detections else ()
        aberrant = [each for each, marker in enumerate(plots.gated.markers) if marker in ",".join(changes).split(",")]
        if aberrant:
            markers = list(dict.fromkeys(aberrant + markers))[:MARKERS_DRAWN]
        for number, pair in enumerate(plots.telling_pairs(self.quantiles[name], markers), 1):
            title = " and ".join(dict.fromkeys(plots.gated.markers[each] for each in pair))
            drawing = plots.by_group(pair, self.members[name], groups)
            yield Figure(f"{self.prefix(name)}_location{number}", title, "", drawing)
        yield from groups.sample_figure(f"{self.prefix(name)}_samples", abundance[abundance["population"] == name])

    def folded_figures(self, name: str, gates: pd.DataFrame) -> Iterator[Figure]:
        nearest, other, markers = self.around(name)
        profiles = self.plots.profiles({name: self.quantiles[name], nearest: other}, markers)
        caption = "as medians, with the 5th to 95th percentiles."
        yield Figure(f"{self.prefix(name)}_markers", "Markers", caption, profiles)
        drawings = self.plots.gate_sequence(boxes_of(self.plots.gated, gates), self.members[name])
        for (number, rows), drawing in zip(gates.groupby("gate"), drawings, strict=True):
            bounds = "".join(f"\n{row.marker}: {row.low:,.7g} to {row.high:,.7g}" for row in rows.itertuples())
            yield Figure(f"{self.prefix(name)}_gate{number}", f"Sorting gate {number}", bounds, drawing)

    def reasons(self, row: dict[str, Any], changes: pd.DataFrame) -> Iterator[str]:
        name = row["population"]
        if name in self.detections:
            first, n_samples = next(self.detections[name].itertuples()), len(self.detections[name])
            where = first.sample if n_samples == 1 else f"{n_samples} test samples"
            what = "more frequent than normal" if first.kind == "expanded" else "new"
            what = "a candidate" if pd.isna(first.detected) else what
            yield f"{what} in {where}" + f" (in the controls: {in_controls(first)})" * bool(in_controls(first))
        elif row["finding"] and "new" in row["evidence"]:
            yield "new in the test samples"
        if row["finding"] or row["population"] != row["model_populations"]:
            yield from map(change_words, changed(changes).to_dict("records"))
        if row["finding"] and "apart" in row["evidence"] and name not in self.detections:
            is_normal = self.plots.by_role is not self.plots.by_condition and "new" not in row["evidence"]
            yield "distinct from its neighbours" + ", and found in the controls" * is_normal
        if not row["finding"] and row["population"] != row["model_populations"]:
            yield "you named it"

    def facts(self, row: dict[str, Any], changes: pd.DataFrame) -> dict[str, str]:
        name, facts, n_samples = row["population"], {}, len(self.checker.stained)
        for each in self.detections[name][:MOST_SAMPLES_IN_WORDS].itertuples() if name in self.detections else ():
            facts[f"In {each.sample}"] = f"{wording.counted(each.n_events, 'event')}, {wording.percent(each.fraction)}"
        total, of_all = self.plots.gated.values.shape[1], " of all samples" * (n_samples > 1)
        facts[f"Events{of_all}"] = wording.count(row["n_events"])
        facts[f"Share{of_all} (95% interval)"] = wording.interval(*composition.share_interval(row["n_events"], total))
        if row["parent"] != "all" and name not in self.detections:
            facts[f"Share of {row['parent']}"] = wording.percent(row["fraction_of_parent"])
        if n_samples > 1:
            abundance = self.level.tables["abundance"].set_index("sample").loc[self.checker.design.index]
            least = least_support(abundance["n_events"][abundance["population"] == name].to_numpy())
            facts[f"Samples with {least:.0f} or more of its events"] = f"{row['n_samples']} of {n_samples}"
        facts["Distinct from its neighbours"] = apart_words(row)
        facts["Stability"] = wording.share(row["stability"])
        facts["Nearest population"] = self.nearest_words(name)
        if "gates" in row:
            facts["In your gates"] = row["gates"] or "none"
        for number, change in enumerate(changes.to_dict("records"), 1):
            facts["Change" + f" {number}" * (len(changes) > 1)] = change_words(change)
        return facts

    def finding(self, row: dict[str, Any]) -> Finding:
        name, zoom, contrasts = row["population"], self.level.name, self.level.tables["contrasts"]
        changes = contrasts[contrasts["population"] == name].sort_values("q_value", kind="stable")
        strategy = self.strategies[(self.strategies["zoom"] == zoom) & (self.strategies["population"] == name)]
        what, checks = self.what[name], self.checker.checks(row)
        size = f"{wording.counted(row['n_events'], 'event')}, {wording.percent(row['fraction'])}"
        if name in self.detections:
            first = next(self.detections[name].itertuples())
            size = f"{wording.counted(first.n_events, 'event')}, {wording.percent(first.fraction)} of {first.sample}"
            what = f"{row['signature']}: {like}" if (like := phenotype(first, cell_types(self.level))) else what
        what += f", mostly from {self.origin(name)}" if zoom else ""
        folded = list(self.folded_figures(name, self.gates[self.gates["gate_id"].isin(strategy["gate_id"])]))
        card = Card(
            name,
            what,
            self.facts(row, changes),
            checks,
            list(self.figures(row)),
            self.next_step(row, checks, strategy),
            folded,
            "Its markers against its nearest population" + ", and its sorting gates" * (len(folded) > 1),
        )
        why = "; ".join(self.reasons(row, changes))
        row = row | {
            "zoom": zoom,
            "what": what,
            "size": size,
            "why": why[:1].upper() + why[1:],
            "verdict": verdict(checks),
        }
        q_of_change = min(changed(changes)["q_value"], default=1)
        return Finding(row | {"q_of_change": q_of_change, "is_detected": name in self.detections}, card)

    def next_step(self, row: dict[str, Any], checks: Sequence[Check], strategy: pd.DataFrame) -> str:
        file = "/".join(filter(None, ["fcs/populations", self.level.name, f"{file_stem(row['population'])}.fcs"]))
        exported = f" Its events are in {file}." * bool(self.exports and self.exports.export_fcs and row["rare"])
        if any(check.result == "flagged" for check in checks):
            return f"Settle the warning above before you rely on it.{exported}"
        if (self.level.assignment.answer or {}).get("verdict") == "undecidable":
            return f"A cut of its zoom is a guess. Add an FMO control, or give that cut yourself.{exported}"
        if row["population"] in self.detections:
            return f"Confirm it in a second tube, stained on the same day as a control.{exported}"
        if strategy.empty:
            return f"It has too few events to draw gates on. Record more.{exported}"
        own = strategy.iloc[0]
        listed = " They are in sorting/." * bool(self.exports)
        result = f"{wording.percent(own['purity'])} purity and {wording.percent(own['yield'])} yield"
        if min(np.nan_to_num(own["purity"]), own["yield"]) < USABLE:
            return f"Gates separate it poorly, with {result}. Sorting it needs another marker.{listed}{exported}"
        border = "Its border is a cut through a continuum, so check that it is the one you want. " * bool(
            row["in_continuum"] and "apart" not in row["evidence"]
        )
        return f"{border}It can be sorted: its gates give {result}.{listed}{exported}"

    def findings(self) -> list[Finding]:
        table = self.level.populations
        is_wanted = table.index.isin(self.level.reported) | table["population"].isin(self.detections)
        return [self.finding(row) for row in table[is_wanted & (table["n_events"] > 0)].to_dict("records")]

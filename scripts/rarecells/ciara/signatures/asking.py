"""Answer one question: are there cells that this signature describes? docs/signatures.md explains the test."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rarecells.arrays import Indices
from rarecells.ciara.populations.cells import MOST_COMPARED, Cells, evenly
from rarecells.kernels.cells.columns import take_columns
from rarecells.kernels.cells.genes import signature
from rarecells.kernels.cells.genes.evidence import MIN_CELLS

SIZE_STEP = 1.2
CHANCE_DISTINCTNESS = 1.4
"""In real data that lack the type, a distinctness of d is reached in about exp(−d / this) of the runs, or fewer."""
FOLD_CHANGE = 1.5
FEWEST_SHOWN = 3
LEAST_SHOWN, MOST_SHOWN = 1 / 3, 3 / 4
"""The share of its `high` genes that a group must show: the first if it is rare, and the second if it is common."""
RARE_SHARE = 0.035
GENE_COLUMNS = ["detected", "detected_in_rivals", "shown"]


class Match(NamedTuple):
    members: Indices
    rivals: Indices
    """The cells that they are compared with."""
    log_odds: float

    @property
    def q_value(self) -> float:
        return float(np.exp(-np.clip(self.log_odds, 0, 690)))


class Answer(NamedTuple):
    verdict: str
    match: Match | None
    """The cells that match, or else those that came nearest."""
    q_value: float
    note: str
    genes: pd.DataFrame
    """GENE_COLUMNS for the listed genes that the data have."""

    @property
    def n_matches(self) -> int:
        return len(self.match.members) if self.match and self.verdict == "present" else 0


@dataclass(frozen=True)
class Question:
    cells: Cells
    genes: Indices
    is_high: NDArray[np.bool_]
    max_q_value: float

    @cached_property
    def listed(self) -> NDArray[np.float32]:
        """(cells, genes)."""
        return np.asarray(take_columns(self.cells.values, self.genes).toarray())

    def matches_by_size(self) -> Iterator[Match]:
        """The best cells for each size up to half of all.

        Their distinctness is their lead in score times their likeness. The top of a smooth range leads by little, and
        cells that are high by chance are not alike.
        """
        cells, size = self.cells, MIN_CELLS
        surprise = signature.surprises(self.listed) @ np.where(self.is_high, 1, -1).astype(np.float32)
        surprise, listed = (signature.with_neighbours(each, cells.neighbours) for each in (surprise, self.listed))
        while 2 * size <= len(cells):
            n_fitted = max(size // 2, signature.FEWEST_FITTED)
            scores = signature.signature_scores(listed, surprise, self.is_high, cells.directions, n_fitted)
            members, rivals = signature.top_and_rivals(scores, size)
            near = cells.nearest(members, len(rivals))
            if len(near) >= MIN_CELLS:
                some = evenly(members, signature.MOST_JUDGED)
                judged = np.concatenate([some, evenly(near, signature.N_RIVALS)])
                alike = signature.likeness(cells.values[judged], len(some), self.genes, cells.batches[judged])
                distinctness = signature.lead(scores, members, rivals) * alike
                yield Match(np.sort(signature.core(scores, members, rivals)), near, distinctness / CHANCE_DISTINCTNESS)
            size = max(size + 1, round(size * SIZE_STEP))

    def gene_table(self, match: Match) -> pd.DataFrame:
        """A `high` gene is shown if most members detect it, and more of it than their rivals do."""
        own, others = (np.expm1(self.listed[evenly(cells, MOST_COMPARED)]) for cells in (match.members, match.rivals))
        detected, level, rival_level = (own > 0).mean(axis=0), own.mean(axis=0), others.mean(axis=0)
        is_high = (detected >= 0.5) & (level > FOLD_CHANGE * rival_level)
        is_low = (detected < 0.5) | (FOLD_CHANGE * level < rival_level)
        columns = detected, (others > 0).mean(axis=0), np.where(self.is_high, is_high, is_low)
        return pd.DataFrame(dict(zip(GENE_COLUMNS, columns, strict=True)))

    def n_needed(self, match: Match) -> float:
        """A rare type's common relatives show part of its list, so a common group must show more of it."""
        is_rare = len(match.members) <= max(RARE_SHARE * len(self.cells), signature.MOST_JUDGED)
        n_high = int(self.is_high.sum())
        return max((LEAST_SHOWN if is_rare else MOST_SHOWN) * n_high, min(FEWEST_SHOWN, n_high))

    def judge(self, match: Match) -> Answer:
        genes, q_value = self.gene_table(match), match.q_value
        n_shown, n_high = genes["shown"][self.is_high].sum(), self.is_high.sum()
        shows = f"{len(match.members):,} cells show {n_shown} of the {n_high} high genes"
        if n_shown < self.n_needed(match):
            return Answer("absent", match, 1.0, f"The best {shows}, which is too few.", genes)
        if not genes["shown"][~self.is_high].all():
            return Answer("absent", match, 1.0, f"The best {shows}, but also a low one.", genes)
        if q_value <= self.max_q_value:
            return Answer("present", match, q_value, f"{shows}.", genes)
        return Answer("absent", match, q_value, f"The best {shows}, but do not stand apart from the next best.", genes)

    @cached_property
    def by_size(self) -> list[Answer]:
        return [self.judge(match) for match in self.matches_by_size()]

    def by_vote(self, best: Answer) -> Answer:
        """The most distinct size is partly luck, so the matches are the cells that most of the passing sizes hold."""
        if not best.match or best.verdict != "present":
            return best
        passing = [each.match for each in self.by_size if each.match and each.verdict == "present"]
        votes = np.zeros(len(self.cells))
        for match in passing:
            votes[match.members] += match.log_odds
        members = np.flatnonzero(2 * votes > sum(match.log_odds for match in passing))
        if len(members) < MIN_CELLS:
            return best
        voted = self.judge(Match(members, self.cells.nearest(members, len(best.match.rivals)), best.match.log_odds))
        return voted if voted.verdict == "present" else best

    def answer(self) -> Answer:
        if len(self.cells) <= 2 * signature.FEWEST_FITTED:
            return without_answer(f"{len(self.cells)} cells are too few.")
        if not self.by_size:
            return without_answer("Too few cells are left to compare with.")
        best = min(self.by_size, key=lambda each: (each.q_value, -each.genes["shown"].sum()))
        is_everywhere = 2 * self.cells.n_detected[self.genes[self.is_high]] > len(self.cells)
        if best.verdict == "absent" and is_everywhere.mean() >= MOST_SHOWN:
            note = "Most cells express these genes, so none stand apart."
            return best._replace(verdict="undecidable", q_value=np.nan, note=note)
        return best


def without_answer(note: str) -> Answer:
    return Answer("undecidable", None, np.nan, note, pd.DataFrame(columns=GENE_COLUMNS))

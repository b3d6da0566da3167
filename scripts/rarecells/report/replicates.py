"""Say what the replicates are, so that a reader sees at once if tubes were taken for animals."""

from collections.abc import Iterator, Sequence

import pandas as pd

from rarecells import wording
from rarecells.comparing.questions import Pairs, Question, families, heading
from rarecells.comparing.replicates import Replicates
from rarecells.io.sheets.subjects import Subjects

MOST_NAMED = 20
MOST_DESCRIBED = 3


def sentences(design: pd.DataFrame, subjects: Subjects, ignored: Sequence[str], pairs: Pairs) -> Iterator[str]:
    """design: of the samples that can be compared."""
    if len(design) > 1:
        yield origin(design["subject"], subjects)
    for family in families(design, pairs):
        yield from (comparison(design, question) for question in family[:MOST_DESCRIBED])
    if ignored:
        more = f" and {len(ignored) - MOST_NAMED} more" * (len(ignored) > MOST_NAMED)
        names = ", ".join(f'"{heading}"' for heading in ignored[:MOST_NAMED])
        yield f"Ignored columns, which play no part in the design: {names}{more}."


def origin(labels: pd.Series, subjects: Subjects) -> str:
    if subjects.column is None:
        reason = f"The columns {subjects.doubt}" if subjects.doubt else "No column gives each sample's animal or person"
        return (
            f"{reason}, so each of the {len(labels):,} samples counts as a biological replicate. "
            "If some share an animal or a person, name that column as subject_column."
        )
    n_blank = labels.isna().sum()
    return (
        f'The biological replicates are the subjects in the column "{subjects.column}": '
        f"{wording.counted(labels.nunique(), 'subject')} in {wording.counted(len(labels) - n_blank, 'sample')}."
        + " Samples of one subject and condition are summed." * bool(labels.dropna().duplicated().any())
        + f" Each sample with no subject ({n_blank:,}) counts as one more." * bool(n_blank)
    )


def comparison(design: pd.DataFrame, question: Question) -> str:
    replicates = Replicates.of(design, question)
    words = trend_words(design, replicates) if question.is_trend else pair_words(replicates)
    return words + adjustment(design, replicates)


def pair_words(replicates: Replicates) -> str:
    question, n_pairs = replicates.question, int(replicates.is_repeated.sum()) // 2
    n_condition, n_reference = (int((replicates.tested == side).sum()) for side in (1, 0))
    sizes = f"{question.condition} has {wording.counted(n_condition, 'replicate')}"
    sizes += f" and {question.reference} has {n_reference:,}"
    if not any(stratum.is_paired for stratum in replicates.plan[0]):
        if n_pairs > 1:
            return f"{sizes}, unpaired, as {replicates.why_no_test(replicates.is_repeated, is_paired=True)}."
        return f"{sizes}, {'with too few pairs for a paired test' if n_pairs else 'unpaired'}."
    return (
        f"{sizes}, paired: {wording.counted(n_pairs, 'subject')} have the same label in both. "
        "If those are different animals that were numbered within each condition, give each a label of its own."
    )


def trend_words(design: pd.DataFrame, replicates: Replicates) -> str:
    values, per_subject = design[replicates.question.column], replicates.subjects.sum(axis=0)
    n_repeated = int((per_subject > 1).sum())
    return (
        f"{replicates.question.condition} has {values.nunique()} values, which count as equal steps. A change is from "
        f"{wording.rounded(values.min())} to {wording.rounded(values.max())}, in "
        f"{wording.counted(int((per_subject > 0).sum()), 'subject')}"
        f"{f', of which {n_repeated} were measured repeatedly and give one slope each' * bool(n_repeated)}."
    )


def adjustment(design: pd.DataFrame, replicates: Replicates) -> str:
    """It shows how each column was read, since codes such as 1, 2 and 3 count as numbers."""
    adjusted, alike = replicates.question.other_columns(design)
    named = (
        f"{heading(each)} ({'as a number' if design[each].dtype.kind == 'f' else 'as groups'})" for each in adjusted
    )
    words = f" It is adjusted for {', '.join(named)}." * bool(adjusted and replicates.plan[0])
    return words + f" Its effect cannot be told apart from that of {' or '.join(map(heading, alike))}." * bool(alike)

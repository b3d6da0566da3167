"""Say at once if a design cannot answer its questions."""

import logging

import pandas as pd

from rarecells.comparing.questions import Pairs, Question, families, heading, variables
from rarecells.comparing.replicates import Replicates
from rarecells.errors import InputError, suggest

logger = logging.getLogger(__name__)

MOST_GROUPS = 8


def check_answerable(design: pd.DataFrame, pairs: Pairs, source: object) -> None:
    """design: of the samples that can be compared.

    Two conditions with no test between them still have a fold change, so that alone is a warning and no error.
    """
    known = design["condition"].dropna().unique().tolist()
    for name in (name for pair in pairs for name in pair if name not in known):
        raise InputError(f'{source}: no sample has the condition "{name}". {suggest(name, known)}')
    for column in variables(design, "factor"):
        if not 2 <= (n_groups := design[column].nunique()) <= MOST_GROUPS:
            raise InputError(
                f'{source}: a column of `factors` needs 2 to {MOST_GROUPS} groups, and "{heading(column)}" has '
                f"{n_groups}. Name it in `trends` if it is a number, or in `covariates` to adjust for it."
            )
    plain = design.drop(columns=variables(design, "covariate", "trend", "factor"))
    for family in families(design, pairs):
        for question in family:
            require_values(design, question, source)
        plans = [Replicates.of(design, question).plan for question in family]
        for question, (strata, note) in zip(family, plans, strict=True):
            if strata:
                if note:
                    logger.warning("%s: for %s, %s.", source, question, note)
                continue
            is_contrast = question.column == "condition"
            if Replicates.of(plain, question).plan[0] if is_contrast else not any(each for each, _ in plans):
                raise InputError(
                    f"{source}: for {question}, {note}. Add samples, or name fewer columns in `covariates`, `trends` "
                    "and `factors`."
                )
            logger.warning("%s: for %s, %s. There will be changes, but no q-values.", source, question, note)


def require_values(design: pd.DataFrame, question: Question, source: object) -> None:
    """An empty cell may mean "as above", "none" or "unknown", so it is never guessed.

    A sample may stay out of a contrast, and one with the role `test` out of any question.
    """
    may_stay_out = (design.reindex(columns=["role"])["role"] == "test") | (question.column == "condition")
    compared = design[question.tested(design).notna() | ~may_stay_out]
    for column in variables(design, "covariate", "trend", "factor"):
        if len(blank := compared.index[compared[column].isna()]):
            more = f" and {len(blank) - 1} more" * (len(blank) > 1)
            raise InputError(
                f'{source}: the column "{heading(column)}" has no value for the sample "{blank[0]}"{more}. Fill it in, '
                "or leave the sample out."
            )

"""Changes of state: of markers or genes within a population."""

from collections.abc import Callable, Sequence
from typing import Protocol

import pandas as pd

from rarecells.arrays import Array, Indices
from rarecells.comparing.questions import Pairs, families
from rarecells.comparing.ranking import Q_VALUE, ranked
from rarecells.comparing.replicates import Replicates

KEYS = ["condition", "reference", "variable", "population"]
TESTED_COLUMNS = [*KEYS, "n_condition", "n_reference", "n_too_small", "n_tested", "n_changed", "note"]
MOST_HEADLINES = 8
FEWEST_MEMBERS = 3
"""A replicate with fewer cells or events of a population has no say about its state."""


class Profiles(Protocol):
    """What each sample of the design holds of one population."""

    @property
    def sizes(self) -> Indices:
        """(samples,): its cells or events."""

    def compare(self, replicates: Replicates) -> pd.DataFrame:
        """A row for each feature, with its change and `p_value`."""

    def values(self, feature: str) -> dict[str, Array | Indices]:
        """By column of `state_values`, what each sample shows of one feature."""


def feature_of(table: pd.DataFrame) -> str:
    return "gene" if "gene" in table else "marker"


def headline_changes(states: pd.DataFrame) -> pd.DataFrame:
    """For each question, the features that change most, each in the population where it does.

    They are significant, unless nothing could be tested. `n_alike` counts the other populations that agree.
    """
    effects = states["difference" if "difference" in states else "log2_fold_change"].astype(float)
    question, q_values = [states[key] for key in KEYS[:3]], states["q_value"].astype(float)
    is_significant = q_values <= Q_VALUE
    is_shown = is_significant | ((q_values.groupby(question).transform("count") == 0) & (effects.abs() > 0))
    alike = is_significant.groupby([*question, states[feature_of(states)], effects > 0]).transform("sum")
    shown = states.assign(n_alike=alike - is_significant)[is_shown]
    shown = shown.iloc[(-effects[is_shown].abs()).argsort(kind="stable")]
    return shown.drop_duplicates([*KEYS[:3], feature_of(states)]).groupby(KEYS[:3]).head(MOST_HEADLINES)


def state_tables(
    populations: Sequence[str],
    profiles_of: Callable[[str], Profiles],
    design: pd.DataFrame,
    pairs: Pairs,
    columns: Sequence[str],
) -> dict[str, pd.DataFrame]:
    """`states`, strongest first; `states_tested`, which accounts for each question × population; and `state_values`.

    columns: those that `compare` gives besides `p_value`, starting with the feature and its change.
    """
    feature, effect, *more = columns
    asked = families(design, pairs)
    changes: list[list[pd.DataFrame]] = [[] for _ in asked]
    accounts = []
    # Where the design allows a test, a population with stray cells on one side would add only noise.
    untestable = {each for family in asked for each in family if not Replicates.of(design, each).plan[0]}
    for population in populations if asked else ():
        profiles = profiles_of(population)
        for family, found in zip(asked, changes, strict=True):
            for question in family:
                replicates = Replicates.of(design, question, profiles.sizes, FEWEST_MEMBERS)
                keys = question.keys | {"population": population}
                if replicates.plan[0] or (question in untestable and replicates.has_both_sides):
                    found.append(profiles.compare(replicates).assign(**keys))
                sizes = {f"n_{side}": rows.sum() for side, rows in replicates.sides.items()}
                accounts.append(keys | sizes | {"n_too_small": replicates.n_too_small, "note": replicates.plan[1]})
    columns = ["condition", "reference", "population", feature, effect, "p_value", "q_value", *more, "variable"]
    tables = [ranked(found, effect) for found in changes if found]
    states = pd.concat(tables or [pd.DataFrame()], ignore_index=True).reindex(columns=columns)
    counts = states[KEYS].assign(n_tested=states["q_value"].notna(), n_changed=states["q_value"] <= Q_VALUE)
    tested = pd.DataFrame(accounts, columns=TESTED_COLUMNS)
    totals = counts.groupby(KEYS).sum().reindex(pd.MultiIndex.from_frame(tested[KEYS]), fill_value=0)
    tested[["n_tested", "n_changed"]] = totals.to_numpy(int)
    values = []
    for population, shown in headline_changes(states).groupby("population")[feature]:
        profiles = profiles_of(population)
        for name in shown.unique():
            own = pd.DataFrame(
                {"population": population, feature: name, "sample": design.index} | profiles.values(name)
            )
            values.append(own[profiles.sizes > 0].dropna())
    by_sample = pd.concat(values or [pd.DataFrame(columns=["population", feature, "sample"])], ignore_index=True)
    return {"states": states, "states_tested": tested, "state_values": by_sample.join(design, on="sample")}

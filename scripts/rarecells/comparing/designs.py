"""The design of an experiment, from a sample sheet or from the columns of its cells."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import pandas as pd

from rarecells.errors import InputError, suggest
from rarecells.io.sheets.subjects import Subjects, find_heading, is_subject_heading, sheet_columns
from rarecells.io.sheets.variables import read_variables
from rarecells.options.design import DesignOptions
from rarecells.options.downstream import CompositionOptions
from rarecells.options.sheets import CytometryRow


def sheet_design(rows: Sequence[CytometryRow], options: DesignOptions, source: object = "The sheet") -> pd.DataFrame:
    """What is known of each sample, by its name. A control tube has nothing that it could be compared by."""
    table = pd.DataFrame([row.model_dump(include={"sample", "role", "condition", "subject", "batch"}) for row in rows])
    table.loc[[row.is_control for row in rows], "condition"] = None
    columns = {
        heading: [None if row.is_control else label for row, label in zip(rows, labels, strict=True)]
        for heading, labels in sheet_columns(rows).items()
    }
    subjects = Subjects.of_sheet(rows, options.subject_column, source).labels
    return table.set_index("sample").assign(subject=subjects, **read_variables(columns, options, source))


class CellDesign(NamedTuple):
    samples: pd.Series
    """Of each cell."""
    table: pd.DataFrame
    subjects: Subjects
    unused: list[str]
    """The columns that describe samples, and play no part."""


def cell_design(cells: pd.DataFrame, options: CompositionOptions, source: object = "composition") -> CellDesign:
    cells = cells.rename(columns=str)
    used = {role: role_heading(cells, role, options, source) for role in ("condition", "subject", "batch")}
    variables = [heading_of(cells, name, key, source) for key, name in options.variables]
    samples = cell_samples(cells, options, [*filter(None, (used["condition"], used["batch"])), *variables], source)
    facts = sample_facts(cells, samples)
    for role, heading in used.items():
        if heading and heading not in facts:
            if getattr(options, f"{role}_column") or options.has_questions:
                raise mixed_sample(cells[heading], samples, f"{role}_column", source)
            used[role] = None
    for (key, _), heading in zip(options.variables, variables, strict=True):
        if heading not in facts:
            raise mixed_sample(cells[heading], samples, key, source)
    roles = {role: facts[heading] if heading else None for role, heading in used.items()}
    table, columns = pd.DataFrame(roles, facts.index, dtype=object), facts.to_dict("list")
    named = used["subject"] if options.subject_column else None
    candidates = {
        heading: each for heading, each in columns.items() if heading == named or heading != used["condition"]
    }
    subjects = Subjects.among(candidates, len(table), named, source)
    table = table.assign(subject=subjects.labels, **read_variables(columns, options, source))
    is_compared = table["condition"].isin(list(chain(*options.contrasts))) | bool(options.trends or options.factors)
    subjects.require_clear(is_compared.tolist(), source, is_named=bool(named))
    taken = {options.sample_column, used["condition"], used["batch"], subjects.column, *variables}
    return CellDesign(samples, table, subjects, [each for each in facts if each not in taken and facts[each].any()])


def heading_of(cells: pd.DataFrame, name: str, key: str, source: object) -> str:
    if (heading := find_heading(name, list(cells))) is None:
        raise InputError(
            f'{source}: {key} names "{name}", which neither the sheet nor `obs` has. {suggest(name, cells)}'
        )
    return heading


def role_heading(cells: pd.DataFrame, role: str, options: CompositionOptions, source: object) -> str | None:
    """The heading that is named for a role, or is the role's own."""
    named, is_found = getattr(options, f"{role}_column"), role in cells and role != options.sample_column
    is_needed = named or is_found or (role == "condition" and options.contrasts)
    return heading_of(cells, named or role, f"{role}_column", source) if is_needed else None


def differs_within(labels: pd.Series, groups: pd.Series) -> bool:
    return bool(labels.groupby(groups, observed=True).nunique().max() > 1)


def cell_samples(cells: pd.DataFrame, options: CompositionOptions, facts: list[str], source: object) -> pd.Series:
    """A library that pools donors is a sample for each. With no column of samples, a donor's `facts` make one."""
    if options.subject_column:
        donors = [heading_of(cells, options.subject_column, "subject_column", source)]
    else:
        donors = [each for each in filter(is_subject_heading, cells) if cells[each].dtype.kind != "f"]
    if options.sample_column == "sample" and "sample" not in cells and donors and options.has_questions:
        headings = [*donors, *facts]
    else:
        headings = [heading_of(cells, options.sample_column, "sample_column", source)]
        libraries = cells[headings[0]]
        for donor in donors if options.contrasts or options.variables or options.subject_column else ():
            if differs_within(cells[donor], libraries):
                # Libraries can stand as replicates if their donors are their own, and alike in all that is asked.
                is_mixed = any(differs_within(cells[each], libraries) for each in facts)
                headings += [donor] * bool(
                    options.subject_column or is_mixed or differs_within(libraries, cells[donor])
                )
    labels = cells[list(dict.fromkeys(headings))]
    for heading, n_missing in labels.isna().sum().items():
        if n_missing:
            raise InputError(
                f'{source}: "{heading}" tells the samples apart, but is empty for {n_missing} cells. Give each cell a '
                "label, or name another `sample_column`."
            )
    first, *others = (column.astype(str) for _, column in labels.items())
    return first.str.cat(others, sep=", ") if others else first


def sample_facts(cells: pd.DataFrame, samples: pd.Series) -> pd.DataFrame:
    """By sample, as text or None: the columns in which the cells of each sample agree."""
    # One sample rules out most measurements, which are slow to count in all.
    is_uniform = cells[samples == samples.iloc[0]].nunique() <= 1
    by_sample = cells.loc[:, is_uniform].groupby(samples.to_numpy(), sort=False)
    facts = by_sample.first().loc[:, by_sample.nunique().max() <= 1].astype("string")
    return facts.astype(object).where(facts.notna(), None)


def mixed_sample(labels: pd.Series, samples: pd.Series, key: str, source: object) -> InputError:
    n_labels = labels.groupby(samples).nunique()
    return InputError(
        f'{source}: the sample "{n_labels.idxmax()}" has {n_labels.max()} values of "{n_labels.name}", but needs one. '
        f"Set `{key}` to another column, or `sample_column` to one that tells the samples apart."
    )

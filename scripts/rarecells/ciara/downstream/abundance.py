"""The composition of each sample, and its change between conditions."""

from typing import Any

import pandas as pd

from rarecells import composition
from rarecells.ciara.downstream.findings import Calls, Findings, cell_groups
from rarecells.ciara.plots.abundance import draw_abundance
from rarecells.comparing.checks import check_answerable
from rarecells.comparing.designs import cell_design
from rarecells.interface.keywords import takes
from rarecells.options.downstream import CompositionOptions


@takes(CompositionOptions)
def measure_composition(result: Calls, **options: Any) -> Findings:
    """Count each rare population, and the rest of each cluster, by sample. Gives `abundance` and `contrasts`."""
    checked = CompositionOptions.check(options)
    samples, design, *_ = cell_design(result.expression.cells, checked)
    check_answerable(design, checked.contrasts, "composition")
    groups, rare = cell_groups(result.tables["cells"]), result.tables["populations"]["population"].tolist()
    counts = pd.crosstab(samples.to_numpy(), groups.to_numpy())
    counts = counts.loc[design.index, list(dict.fromkeys([*rare, *groups.value_counts().index]))]
    totals = counts.sum(axis=1)
    abundance = composition.abundance(counts, totals, count_column="n_cells")
    abundance.insert(1, "condition", abundance["sample"].map(design["condition"]))
    tables = {"abundance": abundance, "contrasts": composition.contrasts(counts, totals, design, checked.contrasts)}
    tables = {name: table.assign(rare=table["population"].isin(rare)) for name, table in tables.items()}
    return Findings(tables, draw_abundance)

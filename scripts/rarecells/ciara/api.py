"""The whole of CIARA in one call."""

from typing import Any

from anndata import AnnData

from rarecells.ciara.analysis import analyse
from rarecells.ciara.preparation.counts import prepare
from rarecells.ciara.results.result import Result
from rarecells.interface.keywords import takes
from rarecells.interface.warned import with_warnings
from rarecells.io.counts import as_counts
from rarecells.options.base import check_seed
from rarecells.options.ciara import CiaraOptions


@takes(CiaraOptions)
@with_warnings
def run(adata: AnnData, *, seed: int = 0, **options: Any) -> Result:
    """Find the rare populations in a cells × genes matrix of counts. `adata` is left as it is.

    The result's tables are the workflow's. `preset="paper"` changes the defaults of the options that you do not pass.

    seed: Seeds every random draw.
    """
    check_seed(seed)
    checked = CiaraOptions.check(options)
    expression, removed = prepare(as_counts(adata, checked), adata, checked, seed)
    tables, embedding, neighbours = analyse(expression, checked, seed)
    names = adata.obs_names, adata.var_names
    return Result(tables | {"removed_cells": removed}, expression, embedding, neighbours, checked, seed, names)

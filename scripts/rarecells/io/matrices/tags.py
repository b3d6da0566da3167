"""Find the antibodies, hashtags and guides among features that have no type."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rarecells.io.matrices.sparse import n_detecting
from rarecells.kernels.cells.rows import Matrix, sum_rows

# ADT1 is a gene of Arabidopsis, adt-1 one of C. elegans, and grna one of zebrafish.
TAG_NAME = (
    r"(?i:.*[\W_](?:p|st)AbO$|(?:adt|cite|anti|prot)[-_.: ][a-z]|.+[-_.](?:adt|prot|cite)$|.*\(ab\)$|(?:.*[\W_])?"
    r"(?:(?:total|ab)[\W_]?seq|antibody|hashtag|sample[\W_]?tag|isotype|non[\W_]?targeting|(?:hto|sgrna)(?:[\W_\d]|$)))"
    r"|(?:.*[\W_])?gRNA|CMO3\d\d$|(?i:ab)[_:]\w|.+[-_]AB$|sg[A-Z][A-Za-z\d]"
)
"""As Rhapsody, BioLegend, Cell Ranger and people name them."""
PROTEIN_NAME = re.compile(r"(?i)(?:.*[\W_])?(?:cd\d+[a-z]{0,2}|ig[gamde]\d?[ab]?|hla\W?(?:dr|abc))(?:[\W_]|$)")
"""What most antibodies of a panel are raised against. Many genes have such names too."""
LARGEST_PANEL = 400


def antibody_panel(matrix: Matrix, names: pd.Index) -> NDArray[np.bool_]:
    """Antibodies that were put before or after the genes, under names such as CD4 that could be a gene's.

    An antibody sticks to every cell, and far outnumbers a transcript. So do insulin and haemoglobin, which is why most
    names of the block must be those of surface proteins.
    """
    found = np.zeros(len(names), bool)
    reach = min(LARGEST_PANEL, len(names) // 2)
    ends = np.arange(reach), len(names) - 1 - np.arange(reach)
    is_protein = [np.array([bool(PROTEIN_NAME.match(name)) for name in names[end]], bool) for end in ends]
    if not any(named[:10].sum() > 1 for named in is_protein):
        return found
    shares, totals = n_detecting(matrix) / matrix.shape[0], sum_rows(lambda _, block: block.sum(axis=0), matrix)
    for end, named in zip(ends, is_protein, strict=True):
        # Controls and unused antibodies have few counts, but are still in most cells.
        n_full = int(np.cumprod(shares[end] > 0.5).sum())
        is_strong = (shares[end] > 0.9) & (totals[end] > np.quantile(np.delete(totals, end[:n_full]), 0.99))
        # Genes that are in every cell may follow, as the mitochondrial ones do.
        size = np.flatnonzero(named[:n_full]).max(initial=-1) + 1
        if named[:size].sum() >= max(2, size / 2) and is_strong[:size].mean() >= 0.5:
            found[end[:size]] = True
    return found

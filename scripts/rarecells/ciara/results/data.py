"""What a CIARA result holds."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rarecells.ciara.preparation.embedding import Embedding
from rarecells.ciara.results.umap import Umap, draw_umap
from rarecells.io.results.expression import Expression
from rarecells.io.results.tables import Tables
from rarecells.options.ciara import CallOptions


@dataclass(frozen=True, repr=False, eq=False)
class ResultData:
    """What the exports and the report read of a `Result`. It is a base apart, since `Result`'s methods call them."""

    tables: Tables
    """The workflow's tables, by the names of their files: `populations`, `cells`, `markers`, `genes`..."""
    expression: Expression
    embedding: Embedding
    neighbours: NDArray[np.int32]
    options: CallOptions = field(default_factory=CallOptions)
    seed: int = 0
    input_names: tuple[pd.Index, pd.Index] | None = None
    """Of the cells and of the features, as the user gave them."""
    name: str = ""
    """The zoom's name, or empty for the whole analysis."""
    whole: ResultData | None = None
    """The analysis that a zoom is part of."""
    warnings: list[str] = field(default_factory=list)
    """Those that were logged while it was made."""

    @property
    def populations(self) -> pd.DataFrame:
        """A row for each rare population, the most certain first."""
        return self.tables["populations"]

    @property
    def cells(self) -> pd.DataFrame:
        """A row for each cell that passed QC, with its cluster and its population."""
        return self.tables["cells"]

    @property
    def markers(self) -> pd.DataFrame:
        """A row for each marker of each population."""
        return self.tables["markers"]

    @property
    def genes(self) -> pd.DataFrame:
        """A row for each tested gene."""
        return self.tables["genes"]

    @property
    def choices(self) -> list[str]:
        """What was decided or left out in reading the counts, in words."""
        return list(self.expression.choices)

    @cached_property
    def umap(self) -> Umap:
        given = self.expression.layout.get("umap")
        return draw_umap(self.embedding.components, self.neighbours, self.options, self.seed, given)

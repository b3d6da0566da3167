"""What a CIARA analysis gives."""

# So that `inspect.signature` works without anndata, which takes a second to import.
from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from rarecells.ciara.results.data import ResultData
from rarecells.ciara.results.umap import Umap
from rarecells.interface.display import Summary, summarise
from rarecells.interface.warned import with_warnings
from rarecells.interface.writing import JobFiles, write_folder, write_page
from rarecells.io.results.tables import write_tables
from rarecells.options.base import check_zoom_name
from rarecells.options.ciara import QUESTION_TABLES, ROUTE_TABLES, CellZoomOptions
from rarecells.wording import searched_words, verdict_words

if TYPE_CHECKING:
    from anndata import AnnData


class Result(ResultData):
    """A CIARA analysis, or a zoom into one. `ciara.run` makes it."""

    @with_warnings
    def zoom(
        self,
        name: str = "zoom",
        *,
        clusters: Sequence[str] | None = None,
        populations: Sequence[str] | None = None,
        signature: Sequence[str] | Mapping[str, Literal["low", "high"]] | str | None = None,
        stored: Result | Path | str | None = None,
    ) -> Result:
        """Analyse some cells anew, or look for one type. Give `clusters`, `populations`, `signature` or `stored`.

        Cells that are analysed anew get variable genes and an embedding of their own. Rarity and every `fraction` are
        still measured against all cells, but a population can hold at most a quarter of the zoom.

        With `signature` or `stored`, the zoom keeps every cell, `cells` gains the column `matches`, and the table
        `matches` has the verdict.

        clusters: Clusters of this result, by name.
        populations: Rare populations of this result, by name. With `stored`, those to look for; by default, all.
        signature: A list of markers, genes that are each `high` or `low`, or the name of a well-known type.
        stored: The result of other data, or its `result.h5ad`.
        """
        from rarecells.ciara.results.zoom import zoom

        check_zoom_name(name)
        other = stored if isinstance(stored, ResultData) else None
        given = {"clusters": clusters, "populations": populations, "signature": signature}
        # A tuple, an array or a column of a table will do for a list.
        asked = {key: each if isinstance(each, str | Mapping | None) else list(each) for key, each in given.items()}
        region = CellZoomOptions.check(asked | {"stored": "the stored result" if other else stored}, source="zoom")
        return zoom(self, name, region, other)

    def write(self, folder: Path | str) -> None:
        """Write the tables, as the workflow does. Only files that rarecells wrote are replaced."""
        calls = dict(self.tables)
        by_job = {"quality_control": {"removed_cells": calls.pop("removed_cells")}, "call_populations": calls}
        jobs = [
            JobFiles(job, [f"{name}.tsv" for name in own], partial(write_tables, own)) for job, own in by_job.items()
        ]
        write_folder(
            folder, jobs, optional=[name for names in (*ROUTE_TABLES.values(), QUESTION_TABLES) for name in names]
        )

    def to_anndata(self, umap: Umap | None = None) -> AnnData:
        """A new object, like the workflow's `result.h5ad`: the cells that passed QC, log-normalised, with every result.

        umap: The map to put in it. By default the input's own, or else a new one.
        """
        from rarecells.ciara.results.anndata_export import to_anndata

        return to_anndata(self, umap or self.umap)

    def annotate(self, adata: AnnData) -> None:
        """Add the `ciara_*` columns to `obs` and `var`. Nothing else in `adata` changes.

        `obs` gets `ciara_population`, `ciara_cluster`, `ciara_group`, `ciara_n_localized` and `ciara_qc`, which is
        `passed` or the reason why QC removed the cell. `var` gets `ciara_score`, `ciara_q_value` and `ciara_localized`.
        A zoom's columns start with `ciara_ZOOM_`. Cells and genes are found by name, so `adata` may have been subset,
        reordered or normalised since. An object whose values are not those of the cells is refused.
        """
        from rarecells.ciara.results.anndata_export import annotate

        annotate(self, adata)

    def report(self, path: Path | str = "report.html", *, zooms: Sequence[Result] = ()) -> Path:
        """Write the report as one self-contained page, and return its path. Only an earlier such page is replaced.

        zooms: Zooms into this result, each of which gets a section.
        """
        # By name, because a step runs again when a module that it imports changes, and no step calls this.
        pages = import_module("rarecells.ciara.report.page")
        return write_page(path, partial(pages.single_page, Path(path).stem, self, zooms))

    def _summary(self) -> Summary:
        rare = self.populations[["population", "n_cells", "fraction", "q_value", "markers", "flags"]]
        summary = summarise("CIARA", self.name, rare, f"{len(self.cells):,} cells")
        if "matches" in self.tables:
            verdicts = " ".join(verdict_words(self.tables["matches"].to_dict("records")))
            return summary._replace(headline=f'CIARA zoom "{self.name}": {verdicts}')
        if rare.empty and "search" in self.tables:
            searched = searched_words(self.tables["search"].iloc[0].to_dict())
            return summary._replace(headline=f'{summary.headline}. {searched} See .tables["near_misses"].')
        return summary

    def __repr__(self) -> str:
        return self._summary().text()

    def _repr_html_(self) -> str:
        return self._summary().html()

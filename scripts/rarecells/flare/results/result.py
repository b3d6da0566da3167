"""What a FLARE analysis gives, to Python, the exports and the report alike."""

# So that `inspect.signature` works without anndata, which takes a second to import.
from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pandas as pd

from rarecells import wording
from rarecells.errors import InputError
from rarecells.flare.clones.follow_up import following
from rarecells.flare.design import check_design
from rarecells.flare.populations import tables
from rarecells.flare.populations.model import Model
from rarecells.flare.populations.naming import Naming
from rarecells.flare.results.data import ResultData
from rarecells.flare.workspace import gatings_for, membership
from rarecells.interface.display import Summary, summarise
from rarecells.interface.warned import with_warnings
from rarecells.interface.writing import JobFiles, write_folder, write_page
from rarecells.options.base import check_zoom_name
from rarecells.options.flare import FitOptions, ZoomOptions

if TYPE_CHECKING:
    from anndata import AnnData


class Result(ResultData):
    """A FLARE analysis, or a zoom into one. `flare.run` makes it."""

    @with_warnings
    def zoom(
        self,
        name: str = "zoom",
        *,
        signature: Mapping[str, Literal["low", "mid", "high"] | Sequence[float | None]] | str | None = None,
        populations: Sequence[str] | None = None,
        increased_in: str | None = None,
    ) -> Result:
        """Count the events of one region, and fit a finer model to them. Give exactly one of the three keywords.

        signature: Channels in gating order, each with a level, or with `(low, high)` in transformed units.
            Or a well-known name, such as "Treg".
        populations: Populations of this result, by name.
        increased_in: A condition. The region is the populations that rose in it.
        """
        from rarecells.flare.zoom import columns, finer_model

        asked = {"signature": signature, "populations": populations, "increased_in": increased_in}
        region = ZoomOptions.check(asked | {"parent": self.name or None})
        check_zoom_name(name)
        conditions = filter(None, [region.increased_in])
        check_design(self.rows, self.options, conditions, needs_training=False, source="the design")
        chosen = finer_model.chosen_populations(
            self.assignment, self.naming, region, self.design, self.options.contrasts
        )
        fit = self.options.part(FitOptions)
        located = columns.locate_signature(region.signature or {}, self.samples[0], self.options.phenotypes)
        finer = finer_model.zoom(self.assignment, self.samples, self.rows, name, chosen, located, fit, self.seed)
        above = (*self.above, self)
        return replace(self, assignment=finer, region=region, above=above, written_tables=None, warnings=[])

    def gates(self, sample: str) -> pd.DataFrame:
        """A row for each of the sample's events, and for each gate of `workspace` whether the event lies in it."""
        if not self.options.workspace:
            raise InputError("This analysis has no `workspace`. Give one to `flare.run`.")
        self.place_of(sample)
        return membership(gatings_for(self.samples, self.options)[sample])

    def named(self, names: Mapping[str, str]) -> Result:
        """With these names, by population. Populations that are given one name are merged."""
        Naming.of(self.assignment.model, names)
        return replace(self, names=names, written_tables=None)

    def follow_up(self) -> Model:
        """The model that also counts this analysis's clones in later samples: the named ones, or else all."""
        whole = (*self.above, self)[0]
        return following(self.model, whole.assignment, whole.naming)

    def write(self, folder: Path | str) -> None:
        """Write the tables and events/, as the workflow does. Only files that rarecells wrote are replaced."""
        names = [f"{name}.tsv" for name in self.tables] + [f"events/{name}.parquet" for name in self.design.index]
        write = partial(tables.write_results, self.tables, self.assignment, self.naming)
        write_folder(
            folder,
            [JobFiles(tables.TABLES_JOB, names, write)],
            optional=["events/*", "cuts.tsv", "matches.tsv", "workspace.tsv"],
        )

    def to_anndata(self) -> AnnData:
        """Every event of every sample, excluded ones too, in pytometry's layout.

        `X` is compensated and transformed, and `layers["original"]` is as it was recorded. `obs` has `sample`, the
        design, and the columns that `annotate` adds.
        """
        from rarecells.flare.results.anndata_export import to_anndata

        return to_anndata(self)

    def annotate(self, adata: AnnData, *, sample: str | None = None) -> None:
        """Add `flare_population`, `flare_rare`, `flare_probability`, `flare_component` and `flare_status` to `obs`.

        Nothing else in `adata` changes. A zoom's columns start with `flare_ZOOM_`. The events may be a subset, or in
        another order, if they have kept their names. An object whose values are not those of the events is refused.

        adata: The events of one sample, or of several with their samples' names in `obs["sample"]`.
        sample: The sample that they are from. By default, their names and values tell.
        """
        from rarecells.flare.results.anndata_export import annotate

        annotate(self, adata, sample)

    def report(self, path: Path | str = "report.html", *, zooms: Sequence[Result] = ()) -> Path:
        """Write the report as one self-contained page, and return its path. Only an earlier such page is replaced.

        A zoom's report also shows the analysis and the zooms that it was made from.

        zooms: Further zooms of the same analysis to show.
        """
        # By name, because a step runs again when a module that it imports changes, and no step calls this.
        pages = import_module("rarecells.flare.report.page")
        return write_page(path, partial(pages.single_page, Path(path).stem, self, zooms))

    def _summary(self) -> Summary:
        shown = self.findings[
            ["population", "n_events", "fraction", "signature", "suggested_name", "evidence", "flags"]
        ]
        n_events, n_samples = self.populations["n_events"].sum(), len(self.samples)
        among = f"{n_events:,} assigned events" + f" of {n_samples:,} samples" * (n_samples > 1)
        if "cuts" in self.tables:
            among += f". Its signature is {wording.matches(self.tables['matches'].to_dict('records'))}."
        return summarise("FLARE", self.name, shown.sort_values("n_events", kind="stable"), among, "finding")

    def __repr__(self) -> str:
        return self._summary().text()

    def _repr_html_(self) -> str:
        return self._summary().html()

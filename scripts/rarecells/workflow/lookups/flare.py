"""What FLARE's rules look up in the plan."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rarecells.errors import InputError
from rarecells.flare.design import check_design
from rarecells.io.sheets.names import read_names, zoom_of
from rarecells.io.sheets.panel import read_panel
from rarecells.io.sheets.phenotypes import read_phenotypes
from rarecells.io.sheets.subjects import batch_design
from rarecells.io.text.delimited import is_table
from rarecells.options.base import Options
from rarecells.options.design import DesignOptions
from rarecells.options.events import EventOptions
from rarecells.options.flare import FlareAnalysis, RegionOptions, TableOptions
from rarecells.options.sheets import CytometryRow
from rarecells.workflow.plan import Plan


@dataclass(frozen=True)
class FlareLookup:
    """Each method takes a job's wildcards, or returns a function that does."""

    plan: Plan

    def __post_init__(self) -> None:
        models = [path.resolve() for path in self.models]
        for name, analysis in self.plan.config.flare.items():
            rows = self.plan.flare_samples[name]
            conditions = [zoom.increased_in for zoom in analysis.zoom.values() if zoom.increased_in]
            source = f"{analysis.samples} (flare.{name})"
            check_design(rows, analysis, conditions, needs_training=not analysis.model, source=source)
            for key in ("model", "names", "phenotypes", "compensate", "panel", "workspace"):
                if isinstance(path := getattr(analysis, key), Path) and not (
                    path.is_file() or path.resolve() in models
                ):
                    raise InputError(
                        f"flare.{name}.{key} names {path}, which is no file (looked for {path.resolve()})."
                    )
            if analysis.model and analysis.model.resolve() == (self.folder(name) / "follow_up.npz").resolve():
                raise InputError(
                    f"flare.{name}.model names {analysis.model}, which this analysis would replace. "
                    "Copy the file elsewhere, or give the later samples an analysis with another name."
                )
            read_panel(analysis.panel)
            if analysis.phenotypes:
                read_phenotypes(analysis.phenotypes)
            for population in read_names(analysis.names) if analysis.names else ():
                if zoom_of(population) not in ("", *analysis.zoom):
                    raise InputError(
                        f'{analysis.names} names "{population}", but flare.{name} has no such zoom. Remove that row.'
                    )

    def check_channels(self, trainings: Iterable[Any]) -> None:
        """Before a long training, or one that costs an earlier model, look for the channels that the config names."""
        for name in {job.wildcards.name for job in trainings}:
            analysis = self.plan.config.flare[name]
            signatures = [zoom.signature for zoom in analysis.zoom.values() if zoom.signature]
            sheet = self.plan.flare_samples[name]
            rows = [row for row in sheet if row.role == "train" or analysis.workspace]
            # Text tables would have to be read whole, and the demo's files are not there yet.
            is_named = signatures or analysis.viability or analysis.panel or analysis.workspace or analysis.within
            is_worth_it = is_named or (self.folder(name) / "fit.npz").exists()
            if is_worth_it and all(r.path.exists() and not is_table(r.path) for r in rows):
                from rarecells.flare.zoom.columns import locate_signature
                from rarecells.io.cytometry.workspace.gating import gatings_of
                from rarecells.io.events import control_names, open_recording, open_rows, with_controls

                rows = with_controls(rows, analysis.data_set)
                sample = open_rows(rows, analysis, "train")[0]
                if analysis.workspace and not analysis.within:
                    files = {row.sample: open_recording(row.path, row.data_set or analysis.data_set) for row in rows}
                    gatings_of(files, control_names(rows), analysis)
                for signature in signatures:
                    locate_signature(signature, sample, analysis.phenotypes)

    def folder(self, name: str, zoom: str | None = None) -> Path:
        folder = self.plan.config.outdir / "flare" / name
        return folder / "zoom" / zoom if zoom else folder

    @property
    def models(self) -> list[Path]:
        """Those that this run writes."""
        analyses = self.plan.config.flare
        trained = [self.folder(name) / "model.npz" for name, each in analyses.items() if not each.model]
        return trained + [self.folder(name) / "follow_up.npz" for name in analyses if self.has_tests(name)]

    def has_tests(self, name: str) -> bool:
        is_applied = bool(self.plan.config.flare[name].model)
        return is_applied or any(row.role == "test" for row in self.plan.flare_samples[name])

    @property
    def targets(self) -> list[Path]:
        levels = [(name, zoom) for name, each in self.plan.config.flare.items() for zoom in (None, *each.zoom)]
        return [*self.models, *(self.folder(*level) / "populations.tsv" for level in levels)]

    def analysis(self, wildcards: Any) -> FlareAnalysis:
        return self.plan.config.flare[wildcards.name]

    def options(self, kind: type[Options]) -> Any:
        return lambda wildcards: self.analysis(wildcards).part(kind).model_dump_json()

    def event_options(self, wildcards: Any) -> EventOptions:
        """A workspace that is only counted changes no model. A stored model may have a `within` of its own."""
        analysis = self.analysis(wildcards)
        unused = {} if analysis.within or analysis.model else {"workspace": None, "gated_in": None}
        return analysis.part(EventOptions).model_copy(update=unused)

    def reading(self, wildcards: Any) -> str:
        return self.event_options(wildcards).model_dump_json()

    def rows(self, wildcards: Any, role: str | None) -> list[CytometryRow]:
        """Those that a step on the samples of one role opens. The gate of `within` may come from any."""
        rows = self.plan.flare_samples[wildcards.name]
        return [row for row in rows if role in (None, row.role) or self.analysis(wildcards).within]

    def sheet(self, wildcards: Any) -> str:
        return str(self.analysis(wildcards).samples)

    def listing(self, *columns: str, role: str | None = None) -> Any:
        """The part of the sheet that a step depends on. As a parameter, it spares the step a rerun for other edits."""
        return lambda wildcards: json.dumps(
            [
                [str(getattr(row, column)) for column in ("sample", "source", *columns)]
                for row in self.rows(wildcards, role)
            ]
        )

    def batch_design(self, role: str | None = None) -> Any:
        """As `listing`, for what the alignment of batches depends on."""
        return lambda wildcards: json.dumps(
            batch_design(self.plan.flare_samples[wildcards.name], self.analysis(wildcards).subject_column, role=role)
        )

    def batch_options(self, wildcards: Any) -> str:
        has_batches = any(row.batch for row in self.plan.flare_samples[wildcards.name])
        subjects = self.analysis(wildcards).subject_column if has_batches else None
        return TableOptions.check({"subject_column": subjects}).model_dump_json()

    def data_files(self, role: str | None = None) -> Any:
        def files(wildcards: Any) -> list[Path]:
            options = self.event_options(wildcards)
            tables = (path for path in (options.compensate, options.panel, options.workspace) if isinstance(path, Path))
            return [*(row.path for row in self.rows(wildcards, role)), *tables]

        return files

    def sheet_file(self, wildcards: Any) -> list[Path]:
        return [self.analysis(wildcards).samples]

    def stored_model(self, wildcards: Any) -> list[Path]:
        return [path] if (path := self.analysis(wildcards).model) else []

    def trained_model(self, wildcards: Any) -> list[Path]:
        return [] if self.analysis(wildcards).model else [Path(self.model(wildcards))]

    def model(self, wildcards: Any) -> str:
        """Only test samples wait for the calibration."""
        own = self.folder(wildcards.name) / ("model.npz" if self.has_tests(wildcards.name) else "fit.npz")
        return str(self.analysis(wildcards).model or own)

    def level_folder(self, wildcards: Any) -> Path:
        return self.folder(wildcards.name, getattr(wildcards, "zoom", None))

    def for_each_sample(self, pattern: str) -> Any:
        return lambda wildcards: [
            self.level_folder(wildcards) / pattern.format(row.sample) for row in self.plan.flare_samples[wildcards.name]
        ]

    def label_files(self, wildcards: Any) -> list[Path]:
        names = [f"{number}.npy" for number, _ in enumerate(self.plan.flare_samples[wildcards.name])]
        return [self.level_folder(wildcards) / "work" / name for name in (*names, "signature.json")]

    def cuts(self, wildcards: Any) -> list[Path]:
        zoom = self.analysis(wildcards).zoom.get(getattr(wildcards, "zoom", ""))
        return [self.level_folder(wildcards) / "cuts.tsv"] if zoom and zoom.signature else []

    def workspace(self, wildcards: Any) -> list[Path]:
        return [path] if (path := self.analysis(wildcards).workspace) else []

    def workspace_table(self, wildcards: Any) -> list[Path]:
        is_counted = self.analysis(wildcards).workspace and not hasattr(wildcards, "zoom")
        return [self.folder(wildcards.name) / "workspace.tsv"] if is_counted else []

    def names(self, wildcards: Any) -> list[Path]:
        return [path] if (path := self.analysis(wildcards).names) else []

    def phenotypes(self, wildcards: Any) -> list[Path]:
        return [path] if (path := self.analysis(wildcards).phenotypes) else []

    def ranks(self, wildcards: Any) -> int:
        return self.analysis(wildcards).ranks

    def region(self, wildcards: Any) -> str:
        return self.analysis(wildcards).zoom[wildcards.zoom].part(RegionOptions).model_dump_json()

    def parent_labels(self, wildcards: Any) -> Path:
        return self.folder(wildcards.name, self.analysis(wildcards).zoom[wildcards.zoom].parent) / "work" / "model.npz"

    def region_tables(self, wildcards: Any) -> TableOptions:
        """Only the options that choose the zoom's region, so that no other change refits it."""
        analysis = self.analysis(wildcards)
        zoom = analysis.zoom[wildcards.zoom]
        pairs = [pair for pair in analysis.contrasts if pair[0] == zoom.increased_in]
        design = dict(analysis.part(DesignOptions)) if zoom.increased_in else {}
        names = None if zoom.signature else analysis.names
        phenotypes = analysis.phenotypes if isinstance(zoom.signature, str) else None
        return TableOptions.check(design | {"names": names, "phenotypes": phenotypes, "contrasts": pairs})

    def region_options(self, wildcards: Any) -> str:
        return self.region_tables(wildcards).model_dump_json()

    def region_files(self, wildcards: Any) -> list[Path]:
        analysis, options = self.analysis(wildcards), self.region_tables(wildcards)
        sheet = analysis.samples if analysis.zoom[wildcards.zoom].increased_in else None
        return [path for path in (options.names, options.phenotypes, sheet) if path]

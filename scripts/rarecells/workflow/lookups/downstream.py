"""What the rules of CIARA's downstream analyses look up, and what is checked of them before any job starts."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rarecells.errors import InputError, suggest
from rarecells.io.sheets.gene_lists import read_marker_lists, read_orthologs
from rarecells.options.base import Options
from rarecells.options.ciara import CiaraAnalysis
from rarecells.options.sheets import SampleRow

FRAGMENTS_FILE = re.compile(r"(?i).*fragments\.(tsv|bed)(\.gz)?")


def check_downstream(
    name: str,
    analyses: dict[str, CiaraAnalysis],
    rows: list[SampleRow],
    source: str,
    require: Callable[[Path, str], None],
) -> None:
    """rows: the analysis's samples, if it has a sheet. require: checks a path, given what names it."""
    analysis, place = analyses[name], f"{source}: ciara.{name}"
    others = [other for other in analyses if other != name]
    for key in ("compare", "multiomics"):
        for other in (other for other in getattr(analysis, key) if other not in others):
            raise InputError(
                f'{place}.{key} names "{other}", which is no other CIARA analysis. {suggest(other, others)}'
            )
    for other, comparison in analysis.compare.items():
        if comparison.orthologs:
            require(comparison.orthologs, f"{place}.compare.{other}.orthologs")
            read_orthologs(comparison.orthologs)
    if analysis.marker_lists:
        require(analysis.marker_lists, f"{place}.marker_lists")
        read_marker_lists(analysis.marker_lists)
    for key, path in analysis.fragments or ():
        if isinstance(path, Path):
            require(path, f"{place}.fragments.{key}")
    for path in [analysis.input] if analysis.input else [row.path for row in rows]:
        if FRAGMENTS_FILE.fullmatch(path.name) and not analysis.fragments:
            raise InputError(f"{place}: {path} holds fragments. Add `fragments: {{regions: FILE}}` to count them.")
    if analysis.composition and (analysis.composition.contrasts or analysis.composition.variables):
        from rarecells.workflow.lookups.cell_design import check_cell_design

        check_cell_design(analysis, analysis.composition, rows, f"{place}.composition")


@dataclass(frozen=True)
class DownstreamLookup:
    """Each method takes a job's wildcards, or returns a function that does."""

    analyses: dict[str, CiaraAnalysis]

    def options(self, key: str, kind: type[Options]) -> Any:
        def as_json(wildcards: Any) -> str:
            options = self.value(wildcards, key)
            options = options[wildcards.trajectory] if isinstance(options, dict) else options
            return options.part(kind).model_dump_json()

        return as_json

    def value(self, wildcards: Any, key: str) -> Any:
        if not (value := getattr(self.analyses[wildcards.name], key)):
            raise InputError(f"This file needs the key ciara.{wildcards.name}.{key}. Add it to the config.")
        return value

    def region_files(self, wildcards: Any) -> list[Path]:
        return [value for _, value in self.value(wildcards, "fragments") if isinstance(value, Path)]

    def marker_lists(self, wildcards: Any) -> list[Path]:
        return [self.value(wildcards, "marker_lists")]

    def orthologs(self, wildcards: Any) -> list[Path]:
        path = self.value(wildcards, "compare")[wildcards.other].orthologs
        return [path] if path else []

    def has_states(self, name: str) -> bool:
        options = self.analyses[name].composition
        return bool(options and options.has_questions)

    def ask_for_states(self, workflow: Any, outdir: Path) -> None:
        """A target `populations.tsv` stands for all tables of its folder, but the states have a later job."""
        folders = [outdir / "ciara" / name for name in self.analyses if self.has_states(name)]
        execute = workflow.execute

        # The targets are not known until the Snakefile has been read.
        def execute_with_states(*arguments: Any, **keywords: Any) -> Any:
            settings = workflow.dag_settings
            asked = {Path(target).resolve() for target in settings.targets}
            states = (str(each / "states.tsv") for each in folders if (each / "populations.tsv").resolve() in asked)
            settings.targets = frozenset([*settings.targets, *states])
            return execute(*arguments, **keywords)

        if folders:
            workflow.execute = execute_with_states

    def plot_names(self, name: str) -> list[str]:
        """Of the analyses that are turned on. A plot is written with its tables, so it stands for them."""
        analysis = self.analyses[name]
        return [
            *["fragments"] * bool(analysis.fragments),
            *["suggested_names"] * bool(analysis.marker_lists),
            *(f"compare_{other}" for other in analysis.compare),
            *(f"multiomics_{other}" for other in dict.fromkeys(analysis.multiomics)),
            *["composition"] * bool(analysis.composition),
            *["states"] * self.has_states(name),
            *(f"trajectory_{trajectory}" for trajectory in analysis.trajectories),
            *dict.fromkeys(analysis.robustness.checks if analysis.robustness else []),
        ]

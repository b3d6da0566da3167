"""Write the files that a project starts from. None that exists is replaced."""

import csv
import io
import os
import shlex
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING

from rarecells.cli.run import CONFIG, PROFILE
from rarecells.errors import InputError
from rarecells.io.results.output import replacing
from rarecells.locations import WORKFLOW
from rarecells.options.sheets import Source

if TYPE_CHECKING:
    from rarecells.cli.discover import Kind

HEAD = """\
# Check this file, then: rarecells run
# To use an option that is commented out, remove the # before it. Every key is described in
# {reference}
outdir: results
seed: 0
"""
SHEET_COLUMNS = {"ciara": ("condition", "subject", "batch"), "flare": ("condition", "subject", "batch", "role")}
SHEET_NOTES = {
    "ciara": "The sheet's condition, subject and batch are optional.",
    "flare": "Condition, subject and batch are optional. The role `test` checks a sample against the `train` samples.",
}
PANEL_NOTE = "In the panel, name each marker and check its use: type (defines populations), state, viability or none."


def start_project(paths: Sequence[Path], directory: Path, tables: Kind | None) -> str:
    """Write the config and its sheets, and return what to tell the user."""
    refuse_existing([directory / CONFIG])
    from rarecells.cli import discover, drafts, plates

    found = discover.find_samples(paths, tables)
    wells = plates.sources_in(found["events"])
    methods = (
        ("ciara", "cells", drafts.draft_sequencing(found["counts"]) if found["counts"] else []),
        ("flare", "cytometry", drafts.draft_cytometry(list(wells)) if wells else []),
    )
    config, sheets, told = HEAD.format(reference=drafts.printable(str(WORKFLOW / "config" / "README.md"))), {}, []
    for method, title, analyses in (each for each in methods if each[2]):
        config += f"\n{method}:\n"
        for number, draft in enumerate(analyses, start=1):
            name = title if len(analyses) == 1 else f"panel{number}"
            sources = list(map(Source.of, draft.paths))
            places = [seen_from(directory, each.path) for each in sources]
            if method == "ciara" and len(places) == 1:
                source = [f"input: {drafts.inline(places[0])}"]
            else:
                names, numbers = plates.sample_names(sources, wells), [each.data_set for each in sources]
                roles = [draft.roles.get(each, "train") for each in sources]
                sheets[f"{name}.tsv"] = sheet_text(names, places, numbers, roles, SHEET_COLUMNS[method])
                source = [f"# {SHEET_NOTES[method]}", f"samples: {name}.tsv"]
            if draft.panel:
                file = "panel.tsv" if len(analyses) == 1 else f"{name}_markers.tsv"
                sheets[file] = table_text(list(draft.panel[0]), draft.panel)
                source += [f"# {PANEL_NOTE}", "# " * (not draft.is_panel_settled) + f"panel: {file}"]
            config += f"  # {draft.summary}.\n  {name}:\n" + indent("\n".join([*source, *draft.lines]), "    ") + "\n"
            told.append(f"{method.upper()} {name}: {draft.summary}.")
    files = {directory / name: text for name, text in {CONFIG: config, **sheets}.items()}
    write_new(files)
    return "\n".join(
        [*told, f"Wrote {drafts.listed(files)}. Check {'them' if sheets else 'it'}, then: {run_in(directory)}"]
    )


def copy_profile(directory: Path) -> str:
    write_new({directory / PROFILE: (WORKFLOW / PROFILE).read_text()})
    return (
        f"Wrote {directory / PROFILE}. Set your account and partition in it, then: {run_in(directory)} --profile slurm"
    )


def run_in(directory: Path) -> str:
    return "rarecells run" + (f" --directory {shlex.quote(str(directory))}" if directory != Path() else "")


def seen_from(directory: Path, path: Path) -> str:
    """Relative if the data lie inside the project, so that both can move together."""
    whole, project = path.parent.resolve() / path.name, directory.resolve()
    text = os.path.normpath(whole.relative_to(project) if whole.is_relative_to(project) else whole)
    if set(text) & set("{}") or not text.isprintable() or text != text.rstrip():
        raise InputError(f"{text!r} holds {{, }} or a hidden character, which the workflow cannot take. Rename it.")
    # Neither a formula to a spreadsheet, nor the home folder.
    return f"./{text}" if text.startswith(tuple("=+-@~ ")) else text


def sheet_text(
    names: list[str], paths: list[str], data_sets: list[int | None], roles: list[str], columns: tuple[str, ...]
) -> str:
    rows = [
        {"sample": name, "path": path, "data_set": data_set, "role": role}
        for name, path, data_set, role in zip(names, paths, data_sets, roles, strict=True)
    ]
    return table_text(["sample", "path", *["data_set"] * any(data_sets), *columns], rows)


def table_text(header: list[str], rows: Sequence[Mapping[str, object]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, header, extrasaction="ignore", delimiter="\t", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def refuse_existing(paths: Sequence[Path]) -> None:
    for path in filter(os.path.lexists, paths):
        raise InputError(f"{path} exists already, so nothing was written. Move it away, or give another --directory.")


def write_new(files: dict[Path, str]) -> None:
    """All of them or none."""
    refuse_existing(list(files))
    try:
        with ExitStack() as stack:
            for path, text in files.items():
                stack.enter_context(replacing(path)).write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}. Give another --directory.") from None

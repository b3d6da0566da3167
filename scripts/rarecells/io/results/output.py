"""Write results so that none is ever seen half-written."""

import glob
import math
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rarecells.io.faults import writing
from rarecells.io.results.ledger import current_writer

if TYPE_CHECKING:
    import pandas as pd

FORMULA_SIGNS = tuple("=+-@\t\r")
FORMULA_START = f"^(?=[{re.escape(''.join(FORMULA_SIGNS))}])"
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
DRAFT = ".draft-"
NUMBER = "%.10g"


def fresh_draft(path: Path) -> Path:
    """A hidden name beside `path`, for this process."""
    # A killed process leaves its draft, which may be large.
    for other in path.parent.glob(f"{DRAFT}*-{glob.escape(path.name)}"):
        pid, _, name = other.name.removeprefix(DRAFT).partition("-")
        if pid.isdigit() and name == path.name:
            remove(other)
    return path.with_name(f"{DRAFT}{os.getpid()}-{path.name}")


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """Yield a name for a folder on the disk of `path`, which is removed once the block ends."""
    with writing(path):
        scratch = fresh_draft(path.with_name(f"{path.name}-scratch"))
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden name beside `path` for a file or folder, whose files are put in place once the block ends."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = fresh_draft(path)
    try:
        with writing(path):
            yield draft
            if (writer := current_writer.get()) and not any(part.startswith(DRAFT) for part in path.parts):
                files = filter(Path.is_file, [draft, *draft.rglob("*")])
                writer.publish({path / file.relative_to(draft): file for file in files})
            else:
                draft.replace(path)
    finally:
        with suppress(OSError):
            remove(draft)


def beside_users_file(path: Path) -> Path:
    """For a file whose name is not known before its job runs: `path`, unless the user's own file has that name."""
    writer = current_writer.get()
    is_taken = writer and os.path.lexists(path) and not writer.ledger.owns(path)
    return beside_users_file(path.with_stem(f"{path.stem}_")) if is_taken else path


def remove(draft: Path) -> None:
    if draft.is_dir():
        shutil.rmtree(draft)
    draft.unlink(missing_ok=True)


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write tab-separated text. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    table = table.copy()
    for name, column in table.items():
        if column.dtype.kind == "b":
            table[name] = column.map({True: "true", False: "false"})
        elif column.dtype == "float64":
            # Several times quicker than `float_format`.
            table[name] = ["" if math.isnan(value) else NUMBER % value for value in column.tolist()]
        elif column.dtype.kind == "O":
            text = column.astype("string")
            table[name] = text.mask(text.str.startswith(FORMULA_SIGNS, na=False), "'" + text)
    table.columns = table.columns.astype(str).str.replace(FORMULA_START, "'", regex=True)
    with replacing(path) as draft:
        table.to_csv(draft, sep="\t", index=False, float_format=NUMBER)

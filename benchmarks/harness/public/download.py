"""Get a public set's files, check them, and write the set in the form that rarecells reads."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

import pandas as pd
import pooch

from harness.public import cells, events
from harness.public.index import GITHUB, PUBLIC, PublicSet
from rarecells.errors import InputError, suggest
from rarecells.io.results.fcs_writer import write_fcs
from rarecells.io.results.output import replacing

SECONDS_FOR_AN_ANSWER = 30


class UnavailableError(InputError):
    """A source could not be reached, or no longer has the file."""


def with_pip(package: str, path: str, *_: Any) -> None:
    """A downloader for pooch. pip knows the user's package index."""
    with TemporaryDirectory() as folder:
        flags = ["--quiet", "--no-deps", "--no-binary", package.partition("==")[0], "--ignore-requires-python"]
        if subprocess.call([sys.executable, "-m", "pip", "download", *flags, "--dest", folder, package]):
            raise OSError("pip failed")
        shutil.copyfile(next(Path(folder).iterdir()), path)


def download(source: str, sha256: str, mirror: str, cache: Path) -> Path:
    """A file that is in the cache, with the right checksum, is not downloaded again."""
    is_package = "/" not in source
    url = source if is_package else f"{mirror.rstrip('/')}/{quote(source)}"
    downloader = with_pip if is_package else pooch.HTTPDownloader(timeout=SECONDS_FOR_AN_ANSWER)
    try:
        return Path(pooch.retrieve(url, sha256, Path(source).name, cache / sha256[:16], downloader=downloader))
    except OSError as error:
        answer = getattr(error, "response", None)
        cause = type(error).__name__ if answer is None else f"HTTP {answer.status_code}"
        raise UnavailableError(f"{url} could not be downloaded ({cause}). Check the network.") from None
    except ValueError:
        raise InputError(f"{url} does not have the checksum {sha256}, so it was not used. Try again.") from None


def write_tubes(tubes: events.Tubes, described: PublicSet, folder: Path) -> None:
    rows, markers = [], described.markers
    for tube in tubes:
        path = folder / f"{tube.name}.fcs"
        if isinstance(tube.events, Path):
            shutil.copyfile(tube.events, path)
        else:
            write_fcs(path, tube.events.to_numpy(), list(tube.events))
            markers = markers or list(tube.events)
        if tube.truth is not None:
            pd.DataFrame({"truth": tube.truth}).to_csv(folder / f"{tube.name}.labels.csv.gz", index=False)
        rows.append({"sample": tube.name, "path": path.name, **tube.design})
    pd.DataFrame(rows).to_csv(folder / "samples.tsv", sep="\t", index=False)
    transform = {"kind": "asinh", "cofactor": described.cofactor} if described.cofactor else {"kind": "none"}
    options = {"markers": markers, "transform": transform, "compensate": described.compensate}
    viability = {"viability": described.viability} if described.viability else {}
    (folder / "dataset.json").write_text(json.dumps(options | viability, indent=1))


def write_new_set(name: str, mirror: str | None, folder: Path) -> str:
    """For `rarecells data`. Returns what to tell the user."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is there already. Move it, or give another folder.")
    write_set(name, mirror or GITHUB, folder)
    return f"Wrote {folder} ({PUBLIC[name].study}).\nNext: rarecells init {shlex.quote(str(folder))}"


def write_set(name: str, mirror: str, folder: Path) -> None:
    """`folder` gets NAME.h5ad; or FCS files, their labels, samples.tsv and dataset.json."""
    if name not in PUBLIC:
        raise InputError(f'There is no public set "{name}". {suggest(name, PUBLIC, most=len(PUBLIC))}')
    described, cache = PUBLIC[name], pooch.os_cache("rarecells") / "downloads"
    pooch.get_logger().setLevel("WARNING")
    print(f"Getting the {len(described.sources)} source file(s) of {name}.", file=sys.stderr)
    files = {Path(source).name: download(source, sha256, mirror, cache) for source, sha256 in described.sources.items()}
    with replacing(folder) as draft:
        draft.mkdir()
        if described.kind == "cells":
            getattr(cells, name)(files).write_h5ad(draft / f"{name}.h5ad", compression="gzip")
            return
        write_tubes(getattr(events, name)(files), described, draft)
        for workspace in (path for path in files.values() if path.suffix == ".wsp"):
            shutil.copyfile(workspace, draft / "workspace.wsp")

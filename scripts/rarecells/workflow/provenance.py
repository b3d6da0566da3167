"""The record of a run: its resolved config and seed, the versions of all software, and its input's checksums."""

import json
import os
import platform
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from rarecells import __version__
from rarecells.errors import InputError
from rarecells.io.results.output import replacing
from rarecells.locations import WORKFLOW
from rarecells.workflow.commands import source_hash
from rarecells.workflow.inputs import analyses, input_files
from rarecells.workflow.plan import Plan
from rarecells.workflow.reruns.jobs import Jobs


class RunRecord:
    """Written beside the first jobs, so that no job waits for it and a killed run has one, and again at the end."""

    def __init__(self, plan: Plan, jobs: Jobs) -> None:
        self.plan, self.jobs, self.started = plan, jobs, datetime.now(UTC)
        self.path = plan.config.outdir / "runs" / f"{self.started:%Y-%m-%dT%H%M%SZ}-{os.getpid()}.json"
        self.content: dict[str, Any] = {}
        self.writer = threading.Thread(target=self.write_first, daemon=True)

    def start(self, conda_environments: Iterable[Any]) -> None:
        self.environments = [Path(environment.address) for environment in conda_environments]
        self.as_planned = dict(self.jobs.contents)
        self.writer.start()

    @contextmanager
    def finishing(self) -> Iterator[None]:
        """The run has succeeded if the block does."""
        status = "failed"
        try:
            yield
            status = "succeeded"
        finally:
            self.finish(status)

    def finish(self, status: str) -> None:
        self.writer.join()
        # Inputs that the run made itself, such as the demo's, exist only now.
        self.write(status=status, ended=f"{datetime.now(UTC):%FT%TZ}", inputs=self.inputs())

    def inputs(self) -> dict[str, Any]:
        files = dict.fromkeys(file for analysis in analyses(self.plan) for file in input_files(self.plan, *analysis))
        found = self.as_planned | self.jobs.checksums.of(files.keys() - self.as_planned)
        return {str(file.absolute()): {"bytes": file.stat().st_size, "sha256": found[file]} for file in files}

    def write_first(self) -> None:
        samples = {f"{method}.{name}": sheet_of(self.plan, method, name) for method, name in analyses(self.plan)}
        self.write(
            status="started",
            started=f"{self.started:%FT%TZ}",
            ended=None,
            command=sys.orig_argv,
            snakefile=str(WORKFLOW / "Snakefile"),
            directory=str(Path.cwd()),
            seed=self.plan.config.seed,
            config=self.plan.config.model_dump(mode="json"),
            samples={analysis: rows for analysis, rows in samples.items() if rows},
            inputs={},
            rarecells={"version": __version__, "source_hash": source_hash()},
            python=platform.python_version(),
            platform=platform.platform(),
            packages=versions(sys.path),
            conda_packages={
                str(folder): versions(list(map(str, folder.glob("lib/python*/site-packages"))))
                for folder in self.environments
            },
        )
        self.write(inputs=self.inputs())

    def write(self, **changes: Any) -> None:
        self.content |= changes
        try:
            with replacing(self.path) as draft:
                draft.write_text(json.dumps(self.content, indent=2) + "\n")
        except InputError as error:
            print(f"This run has no record: {error}", file=sys.stderr)


def sheet_of(plan: Plan, method: str, name: str) -> list[dict[str, Any]]:
    return [row.model_dump(mode="json") for row in getattr(plan, f"{method}_samples").get(name, [])]


def versions(folders: list[str]) -> dict[str, str]:
    """Where a package is in several folders, the first counts, as it does for an import."""
    found = [each.metadata for each in distributions(path=folders)]
    return dict(sorted({each["Name"]: each["Version"] for each in reversed(found) if "Name" in each}.items()))

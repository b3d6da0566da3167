"""What is known of each public set before it is downloaded. Snakemake imports this, so it loads nothing heavy."""

import csv
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import yaml

HERE = Path(__file__).parent
GITHUB = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class PublicSet:
    """sets.yaml explains the fields."""

    kind: Literal["cells", "events"]
    study: str
    sources: dict[str, str]
    """The SHA-256 of each OWNER/REPOSITORY/COMMIT/PATH, or of the source archive of a PACKAGE==VERSION."""
    role: str | None = None
    markers: list[str] | None = None
    cofactor: float | None = None
    compensate: bool = False
    viability: str | None = None
    apart: list[str] = field(default_factory=list)
    zooms: dict[str, list[str]] = field(default_factory=dict)
    patients: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def signatures(self) -> dict[str, dict[str, str]]:
        levels = {"+": "high", "-": "low"}
        return {kind: {term[:-1]: levels[term[-1]] for term in terms} for kind, terms in self.zooms.items()}


def read_index() -> dict[str, PublicSet]:
    rows = list(csv.DictReader((HERE / "sources.tsv").read_text(encoding="utf-8").splitlines(), delimiter="\t"))
    return {
        name: PublicSet(kind, sources={row["source"]: row["sha256"] for row in rows if row["set"] == name}, **described)
        for kind, sets in yaml.safe_load((HERE / "sets.yaml").read_bytes()).items()
        for name, described in sets.items()
    }


PUBLIC = read_index()

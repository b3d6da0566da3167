"""What a report is made of, and how it is written."""

import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd
from jinja2 import Environment, FunctionLoader, StrictUndefined, select_autoescape

from rarecells.charts.svg import Drawing
from rarecells.io.results.file_names import file_stem
from rarecells.io.results.output import beside_users_file, replacing
from rarecells.report.prose import Prose

Columns = dict[str, tuple[str, Callable[[Any], str]]]
"""By name, each column's heading and how its values are written."""
RANKING: Columns = {
    "population": ("Population", str),
    "what": ("What it is", str),
    "size": ("How many", str),
    "why": ("Why it is listed", str),
    "verdict": ("Artefact checks", str),
}


def resource(name: str) -> str:
    return (files("rarecells") / "resources" / "report" / name).read_text(encoding="utf-8")


@cache
def templates() -> Environment:
    return Environment(
        loader=FunctionLoader(resource),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


@dataclass(frozen=True)
class Figure:
    name: str
    """Of its file, and unique in the report."""
    title: str
    caption: str
    drawing: Drawing


@dataclass(frozen=True)
class Table:
    name: str
    headings: list[str]
    is_number: list[bool]
    rows: list[list[tuple[str, object]]]
    """Each entry's text, and the value that it sorts by."""

    @classmethod
    def of(cls, name: str, frame: pd.DataFrame, columns: Columns) -> Self:
        """Columns that `frame` lacks, or has no value in, are left out."""
        shown = [key for key in columns if key in frame and frame[key].notna().any()]
        rows = [
            [("", "") if pd.isna(row[key]) else (columns[key][1](row[key]), row[key]) for key in shown]
            for row in frame.to_dict("records")
        ]
        return cls(name, [columns[key][0] for key in shown], [frame[key].dtype.kind in "iuf" for key in shown], rows)


@dataclass(frozen=True)
class Check:
    title: str
    result: str
    """flagged, passed or untested."""
    measured: str
    advice: str
    """What to do about a flag, or how to run a check that did not run."""


@dataclass(frozen=True)
class Card:
    """The evidence for one population."""

    name: str
    summary: str
    facts: dict[str, str]
    checks: list[Check]
    figures: list[Figure]
    next_step: str
    folded: Sequence[Figure] = ()
    folded_title: str = ""

    def checks_that(self, result: str) -> list[Check]:
        return [check for check in self.checks if check.result == result]


@dataclass(frozen=True)
class Node:
    """A row of the tree of populations."""

    name: str
    summary: str
    numbers: tuple[str, str, str]
    """Its events, its share of all, and its share of its parent."""
    remark: str = ""
    children: Sequence[Node] = ()

    @property
    def names(self) -> list[str]:
        return [self.name, *(name for child in self.children for name in child.names)]


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    figures: Sequence[Figure] = ()
    tables: Sequence[Table] = ()
    folded: Sequence[Figure] = ()
    """Shown on demand, like `folded_tables` and `folded_cards`."""
    folded_title: str = ""
    pictures: Mapping[str, str] = field(default_factory=dict)
    """Figures that were drawn elsewhere, as data addresses by title."""
    folded_tables: Sequence[Table] = ()
    folded_cards: Sequence[Card] = ()
    tree: Sequence[Node] = ()
    names: Sequence[str] = ()
    """The populations that are shown here, and have no card and no row in a tree."""

    @property
    def anchor(self) -> str:
        return self.title.lower().replace(" ", "-")


class Point(NamedTuple):
    """One statement among the answers."""

    lead: str
    """Its gist, in bold."""
    text: str = ""


@dataclass(frozen=True)
class Page:
    method: str
    name: str
    headline: str
    answers: Mapping[str, Sequence[Point]]
    """By question. Those without a point are left out."""
    ranking: Table
    warnings: Sequence[str]
    overview: list[Section]
    """Before the cards."""
    guide: str
    """How to read the cards."""
    cards: list[Card]
    evidence: list[Section]
    """After the cards."""
    details: list[Section]
    """Folded."""
    methods: str
    parameters: Table
    markers: Sequence[str] = ()
    """Names inside which no line may break."""
    cell_map: str = ""
    """The interactive map's data."""

    @property
    def sections(self) -> list[Section]:
        return self.overview + self.evidence + self.details

    @property
    def all_cards(self) -> list[Card]:
        return self.cards + [card for section in self.sections for card in section.folded_cards]

    @property
    def figures(self) -> Iterator[Figure]:
        parts: list[Section | Card] = [*self.sections, *self.all_cards]
        for part in parts:
            yield from (*part.figures, *part.folded)

    def html(self, *, has_folder: bool) -> str:
        """A population's name leads to its card, or else to its row of the tree."""
        nodes = [name for section in self.sections for node in section.tree for name in node.names if name]
        rows = {name: f"node-{number}" for number, name in enumerate(nodes, 1)}
        anchors = {name: section.anchor for section in self.sections for name in section.names} | rows
        anchors |= {card.name: f"card-{number}" for number, card in enumerate(self.all_cards, 1)}
        context = {"rows": rows, "anchors": anchors, "markup": Prose(anchors, self.markers), "has_folder": has_folder}
        return templates().get_template("page.html").render(page=self, **context)

    def write(self, report: Path) -> None:
        """The page, and beside it a folder with each of its figures as a vector file."""
        text = self.html(has_folder=True)
        with replacing(folder := report.with_name("figures")) as draft:
            draft.mkdir()
            for figure in self.figures:
                path = beside_users_file(folder / f"{file_stem(figure.name)}.svg")
                (draft / path.name).write_text(str(figure.drawing), encoding="utf-8")
        with replacing(report) as draft:
            draft.write_text(text, encoding="utf-8")


def pictures(paths: Iterable[Path]) -> dict[str, str]:
    """As an image, an SVG file can run no script and fetch nothing."""
    addresses = {path.stem: f"data:image/svg+xml;base64,{b64encode(path.read_bytes()).decode()}" for path in paths}
    return {re.sub("_+", " ", stem[:1].upper() + stem[1:]): address for stem, address in addresses.items()}

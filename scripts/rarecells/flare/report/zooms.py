"""What the report says of each zoom: its answer, and each cut on the plot that a cytometrist would draw it on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rarecells import composition, wording
from rarecells.arrays import Array, Indices
from rarecells.charts.colours import INK
from rarecells.charts.kinds import density
from rarecells.charts.svg import Axis, Panel
from rarecells.flare.populations.levels import Yardstick
from rarecells.flare.report.cards import LevelCards
from rarecells.flare.report.plots import SIDE, Groups, highlight, in_raw_units, some_of
from rarecells.flare.report.tree import tree_root
from rarecells.flare.results.data import ResultData
from rarecells.flare.zoom.columns import Column, GatedRows
from rarecells.flare.zoom.matches import total_name
from rarecells.options.flare import ZoomOptions
from rarecells.report.changes import as_sentence, change_table, change_words, key_of
from rarecells.report.page import Card, Columns, Figure, Point, Section, Table

HISTOGRAM_BINS = 90
MOST_IN_HEADLINE = 2
MOST_SAMPLES_UNFOLDED = 24
BASES = {
    "given": "as you gave it",
    "valley": "at the valley",
    "valley among all events": "at the valley among all events",
    "end of negative": "where the negative cells end",
    "single peak": "at the edge of the only peak",
}
MATCH_COLUMNS: Columns = {
    "sample": ("Sample", str),
    "verdict": ("Verdict", str),
    "n_events": ("Events", wording.count),
    "fraction": ("Share", wording.percent),
    "low": ("At least", wording.percent),
    "high": ("At most", wording.percent),
    "fraction_of_parent": ("Share of parent", wording.percent),
    "background": ("Background", wording.rounded),
    "limit_of_blank": ("Limit of blank", wording.count),
}


def region_words(zoom: ZoomOptions) -> str:
    if isinstance(zoom.signature, str):
        return zoom.signature
    if zoom.signature:
        return ", ".join(f"{marker} {level}" for marker, level in zoom.signature.items())
    return ", ".join(zoom.populations or [f"increased in {zoom.increased_in}"])


def zoom_headline(levels: Sequence[ResultData]) -> str:
    """The answer to the first few signatures. Without it, "No finding" would read as "none of these cells"."""
    asked = [each for each in levels if "cuts" in each.tables][:MOST_IN_HEADLINE]
    return "".join(
        f"Zoom {each.name}: {wording.matches(each.tables['matches'].to_dict('records'))}. " for each in asked
    )


def zoom_points(cards: LevelCards) -> Iterator[Point]:
    """How many events match, and how that differs between conditions."""
    level, answer = cards.level, cards.level.assignment.answer
    assert level.region
    matches = level.tables["matches"][[not sample.is_control for sample in level.samples]]
    n_events, total = matches["n_events"].sum(), len(cards.plots.gated.values.T)
    asked = f"Zoom {level.name} ({region_words(level.region)})"
    share, low, high = map(wording.percent, composition.share_interval(n_events, total))
    found = f"{wording.counted(n_events, 'event')}, {share} (95% interval {low} to {high})"
    if not (level.region.signature and answer):
        yield Point(
            f"{asked}:", f"{found}, were analysed anew, and hold {wording.counted(len(level.findings), 'finding')}."
        )
        return
    cuts, verdict = level.tables["cuts"], answer["verdict"]
    if verdict == "absent":
        text = f"At most {wording.percent(cuts['upper_limit'].iloc[-1])} of the events have it (95% limit)."
    elif verdict == "undecidable":
        guessed = " and ".join(cuts["marker"][cuts["evidence"] == "none"]) or "a marker of the zoom above"
        text = f"{found}, pass the cuts, but no valley or control shows where to cut {guessed}."
    else:
        n_present = (matches["verdict"] == "present").sum()
        text = f"{found}." + f" {n_present} of {len(matches)} samples have more than background." * (len(matches) > 1)
    contrasts = level.tables["contrasts"]
    for row in contrasts[(contrasts["population"] == total_name(level.name)) & (n_events > 0)].to_dict("records"):
        words = change_words(row) + ", on a guessed cut" * (verdict == "undecidable")
        caution = cards.checker.confounded.get(key_of(row))
        text += f" {as_sentence(words)}" + f" ⚠ {caution}." * bool(caution)
    yield Point(f"{asked}: {verdict}.", text)


def cut_panel(x: Axis, y: Axis | None, values: Sequence[Array], passing: Sequence[Array]) -> Panel:
    """The density of `values` under the `passing` events. Both have an array for each axis; one gives a histogram."""
    if y:
        panel = density(Panel(x, y, SIDE, SIDE), values[0], values[1])
        highlight(panel, passing[0], passing[1])
        return panel
    heights = np.sqrt(np.bincount(x.bins(values[0], HISTOGRAM_BINS), minlength=HISTOGRAM_BINS))
    panel = Panel(x, Axis("Events, by their root", 0, 1.05 * heights.max(initial=1), {}), SIDE, SIDE)
    panel.line(panel.across(np.linspace(x.low, x.high, HISTOGRAM_BINS)), panel.down(heights), stroke_width=1.5)
    return panel


def cut_words(row: dict[Any, Any]) -> str:
    ends = {"above": row["low_raw"], "below": row["high_raw"]}
    where = " and ".join(f"{side} {float(f'{end:.3g}'):,g}" for side, end in ends.items() if np.isfinite(end))
    remark = {"none": ", a guess", "only background": "; only background passes"}.get(row["evidence"], "")
    basis = BASES.get(row["basis"], f"by {row['basis']}")
    left = wording.counted(row["n_events_left"], "event")
    return f"{', '.join(filter(None, [where, basis]))}{remark}. It leaves {left}."


def cut_figures(level: ResultData, parent: ResultData, groups: Groups) -> Iterator[Figure]:
    """Each cut over the events that those before it leave, against the marker before it."""
    cuts, sample, events = level.tables["cuts"], level.samples[0], GatedRows.of(parent.assignment, level.samples)
    given, yardstick = list(cuts["marker"][cuts["basis"] == "given"]), Yardstick.of(level.assignment, level.samples)
    stained = events.is_stained
    columns = events.columns(list(cuts["marker"]), yardstick, given)
    columns = {name: replace(column, values=column.values[stained]) for name, column in columns.items()}
    left, matching = (
        np.flatnonzero(events.from_files(each.assignment.in_region())[stained]) for each in (parent, level)
    )
    spanned = [some_of(rows) for rows in (np.arange(np.count_nonzero(stained)), matching) if len(rows)]

    def shown(column: Column, rows: Indices) -> Array:
        return np.nan_to_num(column.transformed(column.values[rows]))

    def axis(column: Column) -> Axis:
        ends = [np.quantile(shown(column, rows), [0.001, 0.999]) for rows in spanned]
        own = cuts.loc[cuts["marker"] == column.name, ["low", "high"]].to_numpy(float).ravel()
        scale = sample.scales.get(sample.channel_index(column.name, key="signature"))
        return in_raw_units(Axis.linear(column.name, np.concatenate([*ends, own])), scale)

    def cut_figure(number: int, row: dict[Any, Any], before: Indices, after: Indices) -> Figure:
        names = dict.fromkeys([row["marker"], cuts["marker"].iloc[abs(number - 1) % len(cuts)]])
        drawn, reaching, passing = [columns[name] for name in names], groups.split(before), groups.split(after)
        x, y, *_ = *map(axis, drawn), None

        def draw(name: str, is_first: bool) -> tuple[Panel, str]:
            assert x
            layers = ([shown(each, some_of(rows[name])) for each in drawn] for rows in (reaching, passing))
            panel = cut_panel(x, replace(y, label="", ticks={}) if y and not is_first else y, *layers)
            style = {"stroke_dasharray": "4 3"} if row["evidence"] == "none" else {}
            for at in panel.across([bound for bound in (row["low"], row["high"]) if np.isfinite(bound)]):
                panel.line([at, at], [panel.top, panel.top + SIDE], INK, stroke_width=1.3, **style)
            n_reaching = len(reaching[name])
            return panel, f"{wording.percent(len(passing[name]) / max(n_reaching, 1))} of {n_reaching:,}"

        title = f"{number + 1}. {row['marker']} {row['level']}"
        return Figure(f"zoom_{level.name}_cut{number + 1}", title, cut_words(row), groups.row(passing, draw))

    for number, row in enumerate(cuts.to_dict("records")):
        column = columns[row["marker"]]
        low, high = column.standard(np.nan_to_num([row["low"], row["high"]], nan=np.inf).tolist())
        values = column.values[left]
        before, left = left, left[(values >= (-np.inf if np.isinf(low) else low)) & (values <= high)]
        yield cut_figure(number, row, before, left)


def zoom_section(cards: LevelCards, levels: Sequence[ResultData], own: Sequence[Card]) -> Section:
    level, groups, total = cards.level, cards.plots.by_role, len(cards.plots.gated.values.T)
    assert level.region
    [parent] = (each for each in levels if each.name == (level.region.parent or ""))
    text = f"You asked for {region_words(level.region)}" + f", within the zoom {parent.name}" * bool(parent.name) + "."
    figures, matches, shown, tables = list[Figure](), level.tables["matches"], list[Table](), list[Table]()
    if "cuts" in level.tables:
        figures += cut_figures(level, parent, groups)
        place = shown if len(matches) <= MOST_SAMPLES_UNFOLDED else tables
        place.append(Table.of(f"matches-{level.name}", matches, MATCH_COLUMNS))
        text += (
            " Each cut is drawn over the events that those before it leave, and those that pass it are orange. Values "
            "are in the instrument's units, after each sample's staining is aligned. A dashed cut is a guess."
        )
    figures += groups.sample_figure(f"zoom_{level.name}_matches", matches)
    if not (contrasts := level.tables["contrasts"]).empty:
        tables.append(change_table(f"contrasts-{level.name}", contrasts, cards.what))
    n_events = matches["n_events"][[not each.is_control for each in level.samples]].sum()
    tree = [tree_root(level, f"All events of {level.name}", n_events, total)]
    title = " and ".join(["Tables"] * bool(tables) + ["a card for each population"] * bool(own)).capitalize()
    return Section(
        f"Zoom {level.name}",
        text,
        figures,
        shown,
        folded_title=title,
        folded_tables=tables,
        folded_cards=own,
        tree=tree,
    )

"""The sentences that open FLARE's report."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from rarecells import wording
from rarecells.comparing.states import headline_changes
from rarecells.flare.report.cards import Finding
from rarecells.flare.report.checks import Checker
from rarecells.flare.report.cleanup import main_losses
from rarecells.flare.report.tree import descriptions, main_groups, typed_names
from rarecells.flare.results.data import ResultData
from rarecells.report.changes import change_points, changed, way_words
from rarecells.report.checks import flag_words
from rarecells.report.page import Point
from rarecells.report.states import of_state_markers, state_points

GROUPS_IN_WORDS = 4
MOST_SET_ASIDE = 5
FEWEST_APART = 10
"""About the fewest events that can pass the test of standing apart."""


def headline(findings: Sequence[Finding], among: str) -> str:
    """A zoom's findings are counted apart, since they share events with the others."""
    n_whole, n_zoomed = (
        sum(each.row["finding"] and bool(each.row["zoom"]) == inside for each in findings) for inside in (False, True)
    )
    found = f"{wording.counted(n_whole, 'finding') if n_whole else 'No finding'} among {among}"
    return f"{found}, {'and' if n_whole else 'but'} {n_zoomed} on zooming in." if n_zoomed else f"{found}."


def change_headline(level: ResultData) -> str:
    """The largest change of a `state` marker, or else the clearest change in frequency, if any."""
    states, names = changed(of_state_markers(headline_changes(level.tables["states"]))), typed_names(level)
    for row in states.sort_values("difference", key=abs).tail(1).to_dict("records"):
        return f" {row['marker']} in {names[row['population']]} {way_words(row, row['difference'] > 0)}."
    contrasts = changed(level.tables["contrasts"])
    for row in contrasts[contrasts["population"].isin(level.findings["population"])][:1].to_dict("records"):
        return f" {names[row['population']]} {way_words(row, row['log2_fold_change'] > 0)}."
    return ""


def is_unstained(level: ResultData) -> bool:
    return bool(level.populations["flags"].str.contains("autofluorescent").all())


def content_points(level: ResultData, stained: Sequence[str]) -> Iterator[Point]:
    samples = level.tables["samples"].set_index("sample").loc[list(stained)]
    n_recorded, n_analysed, n_outside = samples[["n_events", "n_gated", "n_outside_gate"]].sum()
    cleanup = level.tables["cleanup"]
    cleanup = cleanup[cleanup["sample"].isin(stained)]
    n_cleaned = cleanup["n_events"].sum()
    losses = {
        "lay outside your gate": n_outside,
        f"were removed by clean-up (mostly {main_losses(cleanup)})": n_cleaned,
        "had impossible values": n_recorded - n_analysed - n_outside - n_cleaned,
    }
    lost = " and ".join(f"{number:,} {words}" for words, number in losses.items() if number)
    text = f"Of {n_recorded:,} recorded events, {lost}. Shares are of the other {n_analysed:,}. " * bool(lost)
    if is_unstained(level):
        yield Point("No marker looks stained.", f"The events differ in autofluorescence alone. {text}")
        return
    what, tree = descriptions(level), level.tables["tree"].set_index("node")
    main = main_groups(level, GROUPS_IN_WORDS)
    groups = [f"{each} ({what[each]}) {wording.percent(tree['fraction'][each])}" for each in main]
    if len(level.populations) > 1:
        text += f"The events form {len(level.populations)} populations, in these main branches: {'; '.join(groups)}."
    yield Point("", text or "The events form a single population.")


def contrast_points(level: ResultData, checker: Checker) -> Iterator[Point]:
    cautions = {pair: f"⚠ {why}, so a change may come from the runs" for pair, why in checker.confounded.items() if why}
    frequencies = change_points(level.tables["contrasts"], descriptions(level), cautions)
    # An experiment with `state` markers is about them. In any other, frequencies come first.
    if len(of_state_markers(level.tables["states"])):
        yield from chain(state_points(level.tables, typed_names(level)), frequencies)
    else:
        yield from chain(frequencies, state_points(level.tables, typed_names(level), most=1))
    if level.tables["contrasts"].empty and checker.design["condition"].replace("", None).nunique() > 1:
        yield Point("The conditions were not compared.", "To compare them, name them in `contrasts`.")


def finding_points(level: ResultData, checker: Checker, findings: Sequence[Finding]) -> Iterator[Point]:
    table, rare = level.populations, wording.percent(level.options.rare_fraction)
    kinds = ["is distinct from its neighbours"]
    kinds += ["changes between conditions"] * bool(level.tables["contrasts"]["q_value"].notna().any())
    kinds += ["is new in a test sample"] * (not level.tables["detections"].empty)
    rule = f"a rare population (at most {rare}) that {' or '.join(kinds)}, and does not look like an artefact"
    text = f"A finding is {rule}."
    if not table["finding"].any():
        text = (
            f"The search was on {', '.join(level.assignment.model.markers)}, for {rule}. It gave "
            f"{wording.counted(len(table), 'population')}, of which {len(level.rare) or 'none'} "
            f"{'is' if len(level.rare) < 2 else 'are'} rare{', but none qualifies' * bool(len(level.rare))}."
        )
    text += " A zoom's findings share their events with the others." * any(
        each.row["zoom"] and each.is_listed for each in findings
    )
    if any(re.search(r"\((hi|lo)", each.row["signature"]) for each in findings if each.is_listed):
        text += " Of two populations that look alike, (hi) marks the brighter and (lo) the dimmer."
    yield Point("" if table["finding"].any() else "None.", text)
    aside = table[table["rare"] & ~table["finding"] & (table["evidence"] != "")]
    if len(aside) and not is_unstained(level):
        rows = aside[:MOST_SET_ASIDE].to_dict("records")
        named = [f"{row['population']} ({flag_words(checker.checks(row))})" for row in rows]
        more = f", and {len(aside) - len(rows)} more that are marked in the tree" * (len(aside) > len(rows))
        yield Point("", f"Set aside as likely artefacts: {', '.join(named)}{more}.")


def missed_points(level: ResultData, n_analysed: int) -> Iterator[Point]:
    if level.populations["finding"].any():
        return
    smallest = wording.percent(min(FEWEST_APART / n_analysed, 1))
    yield Point("", f"• A population of fewer than about {FEWEST_APART} events ({smallest}), however distinct it is.")
    yield Point(
        "",
        "• Cells that shade into their neighbours, as stem cells and activated cells do. To count such cells, ask for "
        "them by their markers in a `zoom`.",
    )
    removed = ", or that clean-up removed" * bool(level.tables["cleanup"]["n_events"].any())
    yield Point("", f"• Cells that differ only on channels that were left out{removed}.")

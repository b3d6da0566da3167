"""All populations, under their lineages."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from rarecells import wording
from rarecells.flare.results.data import ResultData
from rarecells.report.checks import descriptions as check_descriptions
from rarecells.report.page import Node, Section

CONTRARY = {
    "high": ("-|dim", "passes your cut, but is below that of positive cells"),
    "low": (r"\+|dim", "passes your cut, but is above that of negative cells"),
}
LEAST_MAIN = 0.01
MOST_OF_A_NODE = 0.8
"""A node takes the suggested name of the populations that hold this share of it."""


def populations_under(tree: pd.DataFrame, node: str) -> list[str]:
    children = tree[(tree["parent"] == node) & (tree["node"] != node)]
    rows = zip(children["node"], children["kind"], strict=True)
    return [each for name, kind in rows for each in ([name] if kind == "population" else populations_under(tree, name))]


def against_request(level: ResultData, signature: str) -> Iterator[str]:
    """A zoom's cut can pass cells whose level, which is judged among all events, reads otherwise."""
    cuts = level.tables.get("cuts", pd.DataFrame())
    for cut in cuts[cuts["level"].isin(CONTRARY)].itertuples() if len(cuts) else ():
        signs, words = CONTRARY[cut.level]
        if re.search(rf"(?<!\S){re.escape(cut.marker)}(?:{signs})(?![^\s(])", signature):
            yield f"; its {cut.marker} {words}"


def descriptions(level: ResultData) -> dict[str, str]:
    """By node of the tree: its signature, and the cell type that it resembles."""
    tree, populations = level.tables["tree"], level.populations.set_index("population")
    names = populations["suggested_name"].to_dict()
    for node in tree["node"][tree["kind"] != "population"]:
        own = populations.loc[populations_under(tree, node)]
        sizes = own["n_events"].groupby(own["suggested_name"]).sum()
        names[node] = sizes.idxmax() if sizes.max() >= MOST_OF_A_NODE * sizes.sum() else ""
    return {
        node: signature + f", resembles {names[node]}" * bool(names[node]) + "".join(against_request(level, signature))
        for node, signature in zip(tree["node"], tree["signature"], strict=True)
    }


def cell_types(level: ResultData) -> dict[str, str]:
    """By population: the cell type that it resembles, or else its signature."""
    return {row.population: row.suggested_name or row.signature for row in level.populations.itertuples()}


def typed_names(level: ResultData) -> dict[str, str]:
    return {name: f"{name} ({kind})" for name, kind in cell_types(level).items()}


def flag_titles(flags: str) -> Iterator[str]:
    known = check_descriptions("flare")
    return (known[flag]["title"].lower() if flag in known else flag for flag in flags.split(",") if flag)


def numbers(n_events: int, total: int, of_parent: float = np.nan) -> tuple[str, str, str]:
    return wording.count(n_events), wording.percent(n_events / max(total, 1)), wording.percent(of_parent)


def tree_root(level: ResultData, title: str, n_events: int, total: int) -> Node:
    """n_events: of the analysis or the zoom. total: the analysed events, of which shares are."""
    tree, what = level.tables["tree"].sort_values("n_events", ascending=False, kind="stable"), descriptions(level)
    rows = level.populations.set_index("population")

    def node(row: pd.Series) -> Node:
        name, sizes = row["node"], numbers(row["n_events"], total, row["fraction_of_parent"])
        if row["kind"] == "population":
            flags = [f"⚠ {title}" if title != "new" else title for title in flag_titles(rows["flags"][name])]
            return Node(name, what[name], sizes, ", ".join(["finding"] * int(rows["finding"][name]) + flags))
        own = rows["finding"][populations_under(tree, name)]
        remark = wording.counted(len(own), "population") + f", {wording.counted(own.sum(), 'finding')}" * int(own.any())
        return Node(name, what[name], sizes, remark, under(name))

    def under(parent: str) -> list[Node]:
        return [node(row) for _, row in tree[tree["parent"] == parent].iterrows()]

    n_outliers = n_events - rows["n_events"].sum()
    outliers = [
        Node("", "Outliers, which fit no population", numbers(n_outliers, total, n_outliers / max(n_events, 1)))
    ]
    return Node("", title, numbers(n_events, total), "", under(level.name or "all") + outliers * bool(n_outliers))


def main_groups(level: ResultData, most: int) -> list[str]:
    """The largest nodes under the root."""
    tree = level.tables["tree"]
    return list(tree[(tree["parent"] == "all") & (tree["fraction"] >= LEAST_MAIN)].nlargest(most, "n_events")["node"])


def tree_section(level: ResultData, total: int) -> Section:
    text = (
        "Each event is in one population. A lineage (L1, L2...) holds populations with similar markers, and its number "
        "of events is their sum: open it to see them. Of two populations that look alike, (hi) marks the brighter and "
        "(lo) the dimmer; (hi,lo) is the dimmer part of the brighter. The four characters after a name's hyphen "
        "identify the model that found it."
    )
    return Section("Tree", text, tree=[tree_root(level, "All analysed events", total, total)])

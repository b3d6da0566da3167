"""Each number in a report is recomputed here from the tables, and each name is looked for as text."""

import base64
import copy
import gzip
import json
import re
import zipfile
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from lxml import html
from scipy.stats import binomtest

from rarecells import __version__, ciara, wording
from rarecells.io.results.tables import read_table
from rarecells.simulate.counts import simulate_counts

pytestmark = pytest.mark.xdist_group("report")
CONDITIONS = ("control", "<i>treated")


def page_of(folder):
    return html.fromstring((folder / "report.html").read_text(encoding="utf-8"))


def table_of(page, name):
    heading, *rows = [
        [each.text_content() for each in row] for row in page.get_element_by_id(f"table-{name}").iter("tr")
    ]
    return pd.DataFrame(rows, columns=heading).set_index(heading[0], drop=False)


def cards_of(page):
    return {card.findtext(".//h3"): card for card in page.iter("article")}


def facts_of(card):
    return {fact[0].text_content(): fact[1].text_content() for fact in card.find("dl")}


def numbers(text):
    return [float(each.replace(",", "")) for each in re.findall(r"[-+]?\d[\d,]*\.?\d*(?:e[-+]\d+)?", text)]


def shown(*values):
    """Three significant digits."""
    return pytest.approx(list(values), rel=5.01e-3)


def percentages(found, total):
    return shown(100 * found / total, *(100 * end for end in binomtest(int(found), int(total)).proportion_ci()))


def tips_of(card, title):
    [figure] = card.xpath(".//figure[figcaption/b = $title]", title=title)
    return dict(tip.text.rsplit(": ", 1) for tip in figure.iter("title"))


def test_ciara_numbers_equal_the_tables(run):
    page, cells = page_of(run.cells), read_table(run.cells / "cells.tsv")
    populations, genes = read_table(run.cells / "populations.tsv"), read_table(run.cells / "genes.tsv")
    assert page.findtext(".//h1") == f"1 rare population was found among {len(cells)} cells of 2 samples."
    [row], card = populations.itertuples(), cards_of(page)["R1"]
    ranked, facts, is_member = table_of(page, "ranking").loc["R1"], facts_of(card), cells["population"] == "R1"
    assert numbers(facts["Cells"]) == [is_member.sum()] == [14]
    assert numbers(ranked["How many"]) == shown(14, 100 * is_member.mean())
    assert numbers(facts["Share (95% interval)"]) == percentages(14, len(cells))
    assert facts["q-value"] == ("< 1e-100" if row.q_value < 1e-100 else f"{row.q_value:.2g}")
    assert facts["q-value"] in ranked["Why it is listed"]
    assert facts["Stability"] == f"{row.stability:.2f}"
    assert facts["Samples with any of its cells"] == "2 of 2"
    assert f"low depth ({row.depth_ratio:.2f} ×" in card.text_content()
    assert facts["Nearest"] == f"cluster {row.nearest_cluster[1:]}"
    assert not re.search(r"\bC\d\b", " ".join(page.find(".//main").itertext()))
    for number, sample in enumerate(run.samples[:2]):
        own = is_member[number::2]
        count, *interval = numbers(tips_of(card, "Each sample")[sample])
        assert (count, interval) == (own.sum(), percentages(own.sum(), len(own)))
    localized = page.get_element_by_id("localized-genes").findtext("p")
    assert numbers(localized)[:2] == [genes["localized"].sum(), len(genes)]
    assert list(table_of(page, "genes")["Cells"].astype(int)) == list(genes["n_cells"][genes["localized"]][:50])


def test_balloons_equal_the_exported_matrix(run):
    import anndata

    cells = anndata.read_h5ad(run.cells / "result.h5ad")
    tips = tips_of(cards_of(page_of(run.cells))["R1"], "Its markers")
    own = {key.removeprefix("R1, "): tip for key, tip in tips.items() if key.startswith("R1, ")}
    assert len(own) >= 10
    for gene, tip in own.items():
        values = cells[cells.obs["ciara_population"] == "R1", gene].X.toarray()
        assert numbers(tip) == pytest.approx([100 * np.mean(values > 1), values.mean()], abs=0.051)


def test_the_map_thins_common_cells_and_keeps_every_rare_one(run):
    packed = page_of(run.cells).get_element_by_id("map-data").text
    drawn, cells = json.loads(gzip.decompress(base64.b64decode(packed))), read_table(run.cells / "cells.tsv")
    assert len(set(drawn["cells"])) == 200 + 14
    assert set(cells["cell"][cells["population"] != ""]) <= set(drawn["cells"])
    assert drawn["counts"] == list(cells.set_index("cell")["n_localized"][drawn["cells"]])


@pytest.mark.parametrize("zoom", ["", "zoom/stem"])
def test_flare_numbers_equal_the_tables(run, zoom):
    page, folder = page_of(run.events), run.events / zoom
    events = pd.concat({name: pd.read_parquet(folder / "events" / f"{name}.parquet") for name in run.samples})
    gated = events[events["status"] != "outside_gate"]
    populations, ranking = read_table(folder / "populations.tsv"), table_of(page, "ranking")
    changes = read_table(folder / "contrasts.tsv").set_index("population")
    strategies = read_table(run.events / "sorting/strategies.tsv").set_index("population")
    n_matching = read_table(run.events / "zoom/stem/matches.tsv")["n_events"].sum()
    assert numbers(page.findtext(".//h1"))[:6] == [4, 4, n_matching, 2, len(gated), 4]
    assert populations["rare"].any()
    for name in populations["population"][populations["rare"]]:
        card, is_member, ranked = cards_of(page)[name], gated["population"] == name, ranking.loc[name]
        facts, change, strategy = facts_of(card), changes.loc[name], strategies.loc[name]
        assert numbers(ranked["How many"]) == shown(is_member.sum(), 100 * is_member.mean())
        assert numbers(facts["Share of all samples (95% interval)"]) == percentages(is_member.sum(), len(gated))
        stability, q_value = populations.set_index("population").loc[name, ["stability", "q_value"]]
        assert facts["Stability"] == f"{stability:.2f}"
        assert facts["Distinct from its neighbours"].endswith(wording.q_value(q_value))
        assert facts["Change"].endswith(f"q = {change['q_value']:.2g})")
        if change["q_value"] <= 0.05:
            assert f"{2 ** change['log2_fold_change']:.1f}-fold higher in <i>treated" in ranked["Why it is listed"]
        purity, captured = strategy["n_held_out_captured"] / strategy[["n_held_out_selected", "n_held_out"]]
        assert numbers(card.find_class("next")[0].text_content())[:2] == shown(100 * purity, 100 * captured)
        for sample, own in is_member.groupby(level=0):
            count, *interval = numbers(tips_of(card, "Each sample")[sample])
            assert (count, interval) == (own.sum(), percentages(own.sum(), len(own)))
        panels = card.find(".//figure").xpath(".//svg/g")
        for panel, condition, samples in zip(panels, CONDITIONS, (run.samples[::2], run.samples[1::2]), strict=True):
            (title, note), own = [each.text for each in panel.findall("text")], is_member.loc[samples]
            assert title == f"{condition} (2 samples)"
            assert numbers(note) == shown(100 * own.mean(), own.sum())
            assert panel.find(".//path").get("d").count("M") == own.sum()
    excluded = table_of(page, "samples")["Outside the gate"].astype(int)
    assert excluded.to_dict() == (events["status"] == "outside_gate").groupby(level=0).sum().to_dict()


def test_each_branch_of_the_tree_is_the_sum_of_its_parts_and_each_name_leads_somewhere(run):
    page, samples = page_of(run.events), read_table(run.events / "samples.tsv")
    branches = page.xpath("//div[@class='tree']//details")
    for branch in branches:
        whole, *parts = (numbers(row[1].text)[0] for row in branch.xpath("./*[@class='row'] | ./details/summary"))
        assert whole == sum(parts)
    assert numbers(branches[0][0][1].text) == [samples["n_gated"].sum()]
    links = {link.text: page.get_element_by_id(link.get("href")[1:]) for link in page.find_class("name")}
    assert set(read_table(run.events / "tree.tsv")["node"]) <= set(links)
    assert all(name in target.text_content() for name, target in links.items())


def test_the_page_has_the_logged_warnings_and_the_checks_that_did_not_run(run):
    page = page_of(run.events)
    warnings = [each.text_content() for each in page.get_element_by_id("warnings").iter("li")]
    assert sum("skipping line 6" in each for each in warnings) == 1
    assert sum(each.startswith("Dead cells were not removed") for each in warnings) == 1
    for card in cards_of(page).values():
        assert "dead cells (name the dye's channel as viability)" in card.find_class("untested")[0].text_content()
        assert "dead cells" not in card.find_class("passed")[0].text_content()


def test_names_stay_text_in_pages_figures_and_tables(run):
    for folder, n_scripts in ((run.cells, 3), (run.events, 1)):
        page = page_of(folder)
        assert len(page.xpath("//script")) == n_scripts
        assert not page.xpath("//img | //main//i | //svg//b")
        assert all(name in page.find(".//main").text_content() for name in run.samples[:2])
        figures = [ElementTree.parse(path) for path in (folder / "figures").glob("*.svg")]
        assert len(figures) == len(page.xpath("//figure"))
        assert not [element for figure in figures for element in figure.iter() if element.tag.endswith("script")]
        fields = [field for path in folder.rglob("*.tsv") for field in re.split("[\t\n]", path.read_text())]
        assert f"'{run.formula}" in fields
        assert not [field for field in fields if field.lstrip('"').startswith(("=", "+", "@"))]


def test_methods_state_the_real_parameters(run):
    cells, events = (page_of(folder).get_element_by_id("methods").text_content() for folder in (run.cells, run.events))
    assert all(part in cells for part in (f"rarecells {__version__}", "Lubatti", '"donor" with Harmony', "2, 12 cells"))
    assert all(part in events for part in ("Qi et al.", "cofactor 150", "FSC-A from 5000 up to 95000", "in 4 of the"))


def test_every_channel_is_listed_with_its_use_and_scale(run):
    [table] = page_of(run.events).xpath("//table[.//th[normalize-space()='Why']]")
    rows = {row[0].text_content(): [cell.text_content() for cell in row[1:]] for row in table.xpath(".//tr[td]")}
    assert rows["FSC-A"] == ["left out", "scatter or size", "as recorded"]
    assert ["marker", "stain", "asinh, cofactor 150"] in rows.values()


def test_planted_populations_are_found_unless_they_are_too_small(run):
    for folder, found in ((run.cells, "12 cells or more"), (run.events, "80 events or more")):
        assert list(read_table(folder / "detection.tsv")["n_found"]) == [0, 1]
        assert found in page_of(folder).get_element_by_id("summary").text_content()


@pytest.mark.parametrize(("preset", "n_cells"), [(None, 200), ("paper", 200), (None, 3)])
def test_a_run_that_finds_nothing_says_so(tmp_path, preset, n_cells):
    result = ciara.run(simulate_counts(n_cells, n_genes=300, n_common=2), qc=False, preset=preset)
    result.report(tmp_path / "report.html")
    summary = page_of(tmp_path).get_element_by_id("summary").text_content()
    is_possible = n_cells > 3
    assert (f"No rare population was found among {n_cells} cells." in summary) == is_possible
    assert ("too few for any population to be rare" in summary) != is_possible
    assert ("The search was for groups of 3 to 7 cells" in summary) == (is_possible and not preset)
    assert "Could be missed" in summary and "detection_limit" in summary


def test_a_report_option_reruns_only_what_it_changes(run, snakemake):
    config = copy.deepcopy(run.config)
    config["ciara"]["cells"]["map_cells"], config["flare"]["events"]["max_gates"] = 300, 2
    planned = set(re.findall(r"^(?:local)?rule (\w+):", snakemake(run.folder, config, "--dry-run"), re.MULTILINE))
    assert planned == {"report_cells", "plan_sorting", "report_events", "all"}


def test_snakemake_gathers_the_reports(run, snakemake):
    snakemake(run.folder, run.config, "--report", "gathered.zip")
    names = zipfile.ZipFile(run.folder / "gathered.zip").namelist()
    assert sum(name.endswith("/report.html") and "/data/" in name for name in names) == 2
    assert any(name.endswith("zoom_stem_cut1.svg") for name in names)

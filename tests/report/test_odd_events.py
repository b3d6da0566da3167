"""FLARE's exports and report, on data at the edges of what it accepts."""

import re

import lxml.html
import numpy as np
import pandas as pd
import pytest

from rarecells import flare
from rarecells.io.events import open_recording
from rarecells.io.results.fcs_writer import write_fcs
from rarecells.io.results.tables import read_table
from rarecells.options.flare import FlareAnalysis
from rarecells.steps.export import export_fcs, plan_sorting
from rarecells.steps.report import report_events


def events(n_rare, n_markers=3):
    rng = np.random.default_rng(n_rare)
    levels = np.repeat([0.5, 4, 7], [900, 600, n_rare])
    return pd.DataFrame(150 * np.sinh(rng.normal(levels, 0.25, (n_markers, len(levels))).T)).add_prefix("CD")


def finish(folder, samples, names=None, zoom=None, **options):
    """Analyse, export and report. Returns the page."""
    for name, table in samples.items():
        if name.endswith(".csv"):
            table.to_csv(folder / name, index=False)
        else:
            write_fcs(folder / name, table, list(table))
    sheet = folder / "sheet.csv"
    pd.DataFrame({"sample": list(samples), "path": list(samples), "condition": list("abb")[: len(samples)]}).to_csv(
        sheet, index=False
    )
    result = flare.run(sheet, **options)
    result = result.named(dict(zip(result.model.populations[::-1], names or [], strict=False)))
    result.write(folder / "out")
    result.assignment.save(folder / "out/work")
    zoom, zooms = zoom or {}, []
    for name, region in zoom.items():
        zooms.append(finer := result.zoom(name, **region))
        finer.write(folder / "out/zoom" / name)
        finer.assignment.save(folder / "out/zoom" / name / "work")
    analysis = FlareAnalysis.check({"samples": sheet, "zoom": zoom, **options})
    export_fcs(sheet, list(zoom), folder / "out/fcs")
    plan_sorting(sheet, list(zoom), analysis, 0, folder / "out/sorting")
    logged = (f"12:00:00 step: Warning: {each}\n" for level in (result, *zooms) for each in level.warnings)
    (folder / "out/logs").mkdir()
    (folder / "out/logs/step.log").write_text("".join(logged), encoding="utf-8")
    report_events("odd", sheet, folder / "out/sorting", analysis, 0, folder / "out/report.html")
    pages = [
        path.read_text("utf-8")
        for path in (folder / "out/report.html", result.report(folder / "odd.html", zooms=zooms))
    ]
    assert findings(pages[0]) == findings(pages[1])
    return pages[0]


def findings(page):
    """Its words, less those about the files beside the workflow's report, and the table of parameters."""
    words = " ".join(lxml.html.fromstring(page).text_content().split())
    return re.sub(
        r" They are in sorting/\.| Its events are in fcs/.*?\.fcs\.| (The folder fig|Every param).*", "", words
    )


def test_nothing_is_rare(tmp_path):
    page = finish(tmp_path, {"a.csv": events(0)}, transform="logicle")
    assert "No finding among 1,500 events." in page
    assert "The search was on CD0, CD1, CD2" in page and "fewer than about 10 events (0.667%)" in page
    assert read_table(tmp_path / "out/sorting/strategies.tsv").empty


def test_empty_and_tiny_zooms_are_reported(tmp_path):
    zoom = {
        "absent": {"signature": {"CD0": "low", "CD1": "high"}},
        "tiny": {"signature": {"CD0": [6, None]}},
        "flat": {"increased_in": "b"},
    }
    samples = {"a.fcs": events(8), "b.fcs": events(7)}
    page = finish(tmp_path, samples, zoom=zoom, contrasts=[["b", "a"]], transform={"cofactor": 150})
    assert "absent. At most 0.122%" in findings(page) and "present. 15 events, 0.498%" in findings(page)
    assert "2 of 2 samples have more than background" in page
    assert "reached max_iterations" not in page


def test_flags_name_their_cause_and_withhold_the_advice_to_sort(tmp_path, caplog):
    files, rng = {}, np.random.default_rng(0)
    for number, n_rare in enumerate([3, 4, 3, 40, 44, 42]):
        table = pd.concat([events(n_rare), events(0)[:25].assign(CD1=262143)], ignore_index=True)
        files[f"s{number}"] = tmp_path / f"{number}.fcs"
        keywords = {"$DATE": f"0{1 + number // 3}-MAY-2024", "$P2R": "262144"}
        write_fcs(files[f"s{number}"], table.sample(frac=1, random_state=rng), list(table), keywords=keywords)
    design = pd.DataFrame({"condition": list("aaabbb"), "cage": list("xyzuvw")}, index=list(files))
    result = flare.run(files, design=design, contrasts=[["b", "a"]], transform={"cofactor": 150})
    saturated = result.events("s0")["population"][result.labels("s0")["at_margin"]].mode()[0]
    page = lxml.html.parse(result.named({saturated: "bright"}).report(tmp_path / "a.html")).getroot()
    footers = {card.findtext(".//h3"): card.find("footer").text_content() for card in page.iter("article")}
    [risen] = result.findings["population"]
    assert "Saturated detector: CD1." in footers["bright"]
    assert "confounded with batch: b and a were measured on different days" in footers[risen]
    assert not any("sorted" in each for each in footers.values())
    logged = [each.getMessage().replace("`", "") for each in caplog.records if each.levelname == "WARNING"]
    assert len(logged) > 1
    assert set(logged) == {each.text_content() for each in page.get_element_by_id("warnings").iter("li")}


def test_a_few_stray_events_do_not_hide_that_a_finding_is_from_one_sample(tmp_path):
    samples = {f"s{n}": np.arcsinh(events(n_rare) / 150) for n, n_rare in enumerate([0, 6, 194])}
    result = flare.run(samples, rare_fraction=0.05)
    assert list(result.findings["flags"]) == ["one-sample"]
    footer = lxml.html.parse(result.report(tmp_path / "a.html")).find(".//article/footer").text_content()
    assert "Support from one sample only: s2 has 97% of it." in footer and "sorted" not in footer


def test_a_trend_is_drawn_at_each_of_its_values(tmp_path):
    samples = {f"s{n}": np.arcsinh(events(n_rare) / 150) for n, n_rare in enumerate([40, 42, 3, 4, 12, 13])}
    design = pd.DataFrame({"dose": [100, 100, 0, 0, 20, 20]}, index=list(samples))
    page = lxml.html.parse(flare.run(samples, design=design, trends=["dose"]).report(tmp_path / "a.html"))
    assert "Rises with dose" in page.find(".//table").text_content()
    assert page.find(".//h1").text_content().endswith("rises with dose.")
    titles = [panel.findtext("text") for panel in page.find(".//article//figure").xpath(".//svg/g")]
    assert titles == [f"dose {dose} (2 samples)" for dose in (0, 20, 100)]


def test_one_marker_gives_a_gate_on_it(tmp_path):
    finish(tmp_path, {"a.fcs": events(40, n_markers=1)}, transform={"cofactor": {"CD0": 150}})
    assert list(read_table(tmp_path / "out/sorting/gates.tsv")["marker"]) == ["CD0"]
    assert read_table(tmp_path / "out/sorting/strategies.tsv")["purity"].item() == 1


def test_an_empty_sample_and_invalid_events_are_accounted_for(tmp_path):
    spoilt = events(30)
    spoilt.iloc[:7, 1] = np.nan
    samples = {"a.fcs": spoilt, "b.fcs": events(0)[:0], "c.fcs": events(0)[["CD2", "CD0", "CD1"]]}
    page = finish(tmp_path, samples, contrasts=[["b", "a"]], transform={"cofactor": 150})
    assert "among 3,023 events of 3 samples" in page
    assert "no test is possible" in page
    assert [open_recording(tmp_path / f"out/fcs/samples/{name}.fcs", None).n_events for name in samples] == [
        1530,
        0,
        1500,
    ]


@pytest.mark.parametrize("name", ["../CD4+/<b> & 'é'", "=1+1"])
def test_any_name_for_a_population_gives_a_file_and_a_gate(tmp_path, name):
    import flowkit

    page = finish(tmp_path, {"a.fcs": np.arcsinh(events(30) / 150)}, names=[name], transform="none")
    assert "/<b>" not in page
    file = tmp_path / "out/fcs" / read_table(tmp_path / "out/fcs/codes.tsv").set_index("population")["file"][name]
    assert file.parent == tmp_path / "out/fcs/populations"
    assert open_recording(file, None).n_events == 30
    [strategy] = read_table(tmp_path / "out/sorting/strategies.tsv").itertuples()
    gates = flowkit.parse_gating_xml(str(tmp_path / "out/sorting/a.fcs.gatingml.xml"))
    gated = gates.gate_sample(flowkit.Sample(str(tmp_path / "a.fcs"), sample_id="a"))
    assert gated.get_gate_count(strategy.gate_id) == strategy.n_selected > 20

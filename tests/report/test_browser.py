"""The reports as a reader meets them, in Chromium: on a laptop, on a phone and on paper."""

import re

import numpy as np
import pandas as pd
import pytest

from rarecells.io.events import open_recording
from rarecells.io.results.tables import read_table

pytestmark = pytest.mark.xdist_group("report")

LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 360, "height": 740}
A4_TEXT_WIDTH = 703
UNFOLD = "document.querySelectorAll('details').forEach((part) => (part.open = true))"
# The map is drawn in vermilion where the first rare population is.
RARE_PLACE = """(canvas) => {
    const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    const at = new Uint32Array(pixels.buffer).indexOf(0xff005ed5);
    return {x: at % canvas.width, y: Math.floor(at / canvas.width)};
}"""


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(has_touch=True)


@pytest.fixture
def visit(tab):
    """Opens a report. Afterwards, it must have logged nothing, fetched nothing and run none of the user's text."""
    messages, requests = [], []
    listeners = {
        "console": lambda message: messages.append(message.text),
        "pageerror": lambda error: messages.append(error.message),
        "request": lambda request: requests.append(request.url),
    }

    def open_report(folder, size=LAPTOP, media="screen"):
        tab.goto("about:blank")
        tab.set_viewport_size(size)
        tab.emulate_media(media=media)
        tab.goto((folder / "report.html").as_uri())
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open_report
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert messages == []
    assert [url for url in requests if not url.startswith("data:")] == [tab.url.partition("#")[0]]
    assert tab.evaluate("window.broken") is None
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def overflowing(page, selector):
    """The texts of those that reach past the right edge of the page, or hide part of their content."""
    return page.locator(selector).evaluate_all(
        """(parts) => parts
            .filter((it) => it.getBoundingClientRect().right > innerWidth || it.scrollWidth > it.clientWidth + 1)
            .map((part) => part.textContent.slice(0, 60))"""
    )


def test_pointing_at_a_rare_cell_names_it_and_its_shared_genes(run, visit):
    page = visit(run.cells)
    canvas = page.locator("canvas[data-cells]")
    canvas.hover(position=canvas.evaluate(RARE_PLACE))
    name, population, _, sample, count, genes = page.inner_text("#map-tip").split("\n")
    cell = read_table(run.cells / "cells.tsv").set_index("cell").loc[name]
    assert population == f"Rare population: {cell['population']}" == "Rare population: R1"
    assert sample.removeprefix("Sample: ") in run.samples
    assert count == f"Shared localized genes: {cell['n_localized']}"
    assert {run.script, run.formula} <= set(genes.split(", "))
    canvas.hover(position={"x": 2, "y": 2})
    assert page.is_hidden("#map-tip")


def test_on_a_phone_a_tap_names_a_cell_until_the_next_tap(run, visit):
    page = visit(run.cells, PHONE)
    canvas = page.locator("canvas[data-cells]")
    canvas.tap(position=canvas.evaluate(RARE_PLACE))
    assert "Rare population: R1" in page.inner_text("#map-tip")
    assert page.is_visible("#map-tip") and overflowing(page, "#map-tip, #summary td, #summary p") == []
    canvas.tap(position={"x": 1, "y": 1})
    assert page.is_hidden("#map-tip")


def test_the_keyboard_reaches_the_map_and_moves_over_it(run, visit):
    page = visit(run.cells)
    page.wait_for_selector("canvas[data-cells]")
    page.focus("#map-key a")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert "Rare population: R1" in page.inner_text("#map-tip")
    places = []
    for key in ("ArrowLeft", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
        places.append(page.locator("#map-ring").bounding_box()["x"])
    assert places[0] < places[1] <= places[2]
    page.keyboard.press("Escape")
    assert page.is_hidden("#map-tip")


def test_on_a_phone_the_answers_need_no_sideways_scrolling(run, visit):
    page = visit(run.events, PHONE)
    page.evaluate(UNFOLD)
    assert overflowing(page, "#summary :is(p, td, .ranking), .row, article") == []
    assert page.locator(".term").evaluate_all("(terms) => terms.every((term) => term.getClientRects().length < 2)")


@pytest.mark.parametrize("method", ["cells", "events"])
def test_print_is_short_and_loses_no_column(run, visit, method):
    page = visit(getattr(run, method), {"width": A4_TEXT_WIDTH, "height": 1000}, "print")
    sheets = re.findall(rb"/MediaBox \[0 0 (\d+)\S* (\d+)", page.pdf(prefer_css_page_size=True))
    assert 1 < len(sheets) <= 6
    np.testing.assert_allclose(np.array(sheets, int), [(595, 842)] * len(sheets), atol=1)
    page.evaluate(UNFOLD)
    assert overflowing(page, "th, td, .scroll, .row, .drawing, .drawing > svg") == []


def test_a_zoom_is_labelled_with_what_was_asked_for_and_marks_those_events(run, visit):
    page, [(marker, level)] = visit(run.events), run.config["flare"]["events"]["zoom"]["stem"]["signature"].items()
    events = [pd.read_parquet(run.events / "zoom/stem/events" / f"{name}.parquet") for name in run.samples]
    matches, is_gated = (
        np.concatenate(each)
        for each in zip(*((e["matches"], e["status"] != "outside_gate") for e in events), strict=True)
    )
    assert f"Zoom stem ({marker} {level}): present. {matches.sum():,} events" in page.inner_text(".answers")
    cut = page.locator("#zoom-stem figure").first
    title, border = re.match(r"(.*) above ([\d,.]+),", cut.locator("figcaption").inner_text()).groups()
    assert title == f"1. {marker} {level}"
    stored = np.hstack([open_recording(run.folder / f"{number}.fcs", None).preview for number in range(len(events))])
    values = np.linalg.solve(run.spillover.T, stored[1:])[2]
    assert np.mean((values > float(border.replace(",", "")))[is_gated] == matches[is_gated]) > 0.999
    notes = re.findall(r"([\d.]+)% of ([\d,]+)", "\n".join(cut.locator("text").all_text_contents()))
    assert sum(float(share) * int(n.replace(",", "")) for share, n in notes) == pytest.approx(
        100 * matches.sum(), rel=5e-3
    )
    signatures = page.locator("#zoom-stem article header span").all_text_contents()
    assert set(re.findall(rf"{marker}(\+|-|dim)", " ".join(signatures))) == {"+"}


def test_headings_sort_by_number_and_names_lead_to_cards(run, visit):
    page = visit(run.events)
    assert page.locator("#table-ranking tbody tr").last.bounding_box()["y"] < 768
    assert overflowing(page, ".ranking") == []
    page.click("#changes-in-frequency summary")

    def sizes():
        texts = page.locator("#table-contrasts td:nth-child(6)").all_inner_texts()
        return [float(text.rstrip("%")) for text in texts]

    unsorted = sizes()
    assert sorted(unsorted) not in (unsorted, sorted(unsorted, key=str))
    page.click("#table-contrasts th:nth-child(6)")
    assert sizes() == sorted(unsorted)
    page.click("#table-contrasts th:nth-child(6)")
    assert sizes() == sorted(unsorted, reverse=True)

    page.click("#table-ranking th:has-text('How many')")
    link = page.locator("#table-ranking td:first-child a:has-text('stem')")
    link.click()
    assert page.is_visible("article:target h3")
    assert page.inner_text("article:target h3") == link.inner_text()

"""take_pictures.py FOLDER: cut the manual's pictures from the reports of its examples, which were run in FOLDER."""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

WIDTH, COLOURS = 1100, 128
STYLE = "article {content-visibility: visible !important} nav {display: none} section {padding: 12px}"
PICTURES = {
    "sample-card": ("blood", "#card-2"),
    "sample-cytometry": ("mouse", "#card-1"),
    "count-cuts": ("tregs", "#zoom-tregs .figures"),
    "count-genes": ("blood", "#zoom-pdc .figures"),
    "patient-card": ("marrow", "#card-1"),
    "conditions-summary": ("antigen", "#summary"),
    "conditions-plots": ("antigen", "#changes-of-state"),
}
"""The example's folder, and the part of its report."""


def main(folder: Path, names: list[str]) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 800})
        for name in names or PICTURES:
            example, selector = PICTURES[name]
            page.goto(next((folder / example).glob("results/*/*/report.html")).resolve().as_uri())
            page.add_style_tag(content=STYLE)
            picture = Image.open(io.BytesIO(page.locator(selector).first.screenshot())).convert("RGB")
            small = picture.quantize(COLOURS, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
            small.save(Path(__file__).parent / "pictures" / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])

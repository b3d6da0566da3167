"""Every relative link in the Markdown files leads to a file, and to a heading that it has."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("config/*.md"), *ROOT.glob("docs/**/*.md")]


def prose(page: Path) -> str:
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page: Path) -> set[str]:
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> list[str]:
    def resolves(link: str) -> bool:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    return [link for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)) if not resolves(link)]


def test_all_links_resolve():
    assert ROOT / "docs" / "flare.md" in PAGES
    assert not {str(page.relative_to(ROOT)): links for page in PAGES if (links := broken_links(page))}


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# Is `a.b` here?\n[1](#is-ab-here) [2](a.md#gone) [3](b.md) [4](https://example.org)\n")
    assert broken_links(page) == ["a.md#gone", "b.md"]

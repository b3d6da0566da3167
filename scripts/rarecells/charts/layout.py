"""Put drawings together into one figure."""

from textwrap import wrap

from rarecells.charts.colours import MUTED
from rarecells.charts.svg import LETTER_WIDTH, Drawing, text_width

GAP = 14
LINE = 15
NARROWEST_TITLE = 180
NARROWEST_NOTE = 300
BOLD = 1.15
"""The width of bold text, for that of plain text."""


def beside(*parts: Drawing) -> Drawing:
    """From left to right, with their data starting at the same height."""
    top, x = max(part.top for part in parts), 0.0
    width, height = sum(part.size[0] + GAP for part in parts) - GAP, max(part.size[1] - part.top for part in parts)
    whole = Drawing(width, top + height, parts[0].left, top)
    for part in parts:
        whole.place(x, top - part.top, part)
        x += part.size[0] + GAP
    return whole


def stacked(*parts: Drawing) -> Drawing:
    width, height = max(part.size[0] for part in parts), sum(part.size[1] + GAP for part in parts) - GAP
    whole, y = Drawing(width, height, parts[0].left, parts[0].top), 0.0
    for part in parts:
        whole.place(0, y, part)
        y += part.size[1] + GAP
    return whole


def titled(part: Drawing, title: str, *notes: str) -> Drawing:
    """With a title and any notes above its data. They are wrapped, and never cut."""
    room = part.size[0] - part.left
    heading = wrap(title, int(max(room, NARROWEST_TITLE) / (BOLD * LETTER_WIDTH)), break_on_hyphens=False)
    lines = [line for note in notes for line in wrap(note, int(max(room, NARROWEST_NOTE) / LETTER_WIDTH))]
    room = max(room, *(BOLD * text_width(line) for line in heading), *map(text_width, lines))
    above = LINE * (len(heading) + len(lines)) + 4
    whole = Drawing(part.left + room, above + part.size[1], part.left, above + part.top)
    for row, line in enumerate(heading):
        whole.sentence(part.left, LINE * (row + 0.5), line, font_weight="bold")
    for row, line in enumerate(lines, len(heading)):
        whole.sentence(part.left, LINE * (row + 0.5), line, fill=MUTED)
    whole.place(0, above, part)
    return whole


def message(text: str) -> Drawing:
    """In place of a chart that has nothing to show."""
    drawing = Drawing(text_width(text), 2 * LINE)
    drawing.sentence(0, LINE, text)
    return drawing


def on_paper(part: Drawing) -> Drawing:
    """With a margin, and on white, so that it can be read in a dark notebook too."""
    whole = Drawing(part.size[0] + 2 * GAP, part.size[1] + 2 * GAP)
    whole.add("rect", width="100%", height="100%", fill="white")
    whole.place(GAP, GAP, part)
    return whole

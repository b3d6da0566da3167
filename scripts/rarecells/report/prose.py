"""Turn plain text into the page's HTML."""

import re
from collections.abc import Iterable, Mapping
from html import escape

LEVEL = r"(?:[+-]|dim)?(?:\((?:hi|lo|,)+\))?"
"""What follows a marker in a signature."""
OPTION = r"`(?P<option>[a-z_.]+(?::? [\w.]+)?)`"
Q_VALUE = r"q [=<] [\d.]+(?:e-\d+)?(?<!\.)"
CAN_BREAK = re.compile(r"\W")


def any_of(names: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(set(names), key=lambda name: (-len(name), name)))) or "(?!)"


class Prose:
    """Escapes text. A population's name becomes a link and an `option` code. A marker or q-value stays on one line."""

    def __init__(self, anchors: Mapping[str, str], markers: Iterable[str]) -> None:
        self.anchors = anchors
        # A name such as 7 could be any number in a sentence.
        names = any_of(name for name in anchors if re.search(r"[^\W\d_]", name))
        whole = rf"(?P<name>{names})|(?P<marker>{Q_VALUE}|(?:{any_of(markers)}){LEVEL})"
        self.pattern = re.compile(rf"{OPTION}|(?<![\w./-])(?:{whole})(?![\w+/'-]|\.\w)")

    def link(self, name: str) -> str:
        return f'<a class="name" href="#{escape(self.anchors[name])}">{escape(name)}</a>'

    def marked(self, found: re.Match[str]) -> str:
        if name := found["name"]:
            return self.link(name)
        if marker := found["marker"]:
            return f'<span class="term">{escape(marker)}</span>' if CAN_BREAK.search(marker) else escape(marker)
        return f"<code>{escape(found['option'])}</code>"

    def __call__(self, text: str) -> str:
        if text in self.anchors:
            return self.link(text)
        parts, done = [], 0
        for found in self.pattern.finditer(text):
            parts += [escape(text[done : found.start()]), self.marked(found)]
            done = found.end()
        return "".join([*parts, escape(text[done:])])

"""Where counts come from, and what was decided in reading them."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

logger = logging.getLogger(__name__)

MOST_LISTED = 30


@dataclass(frozen=True)
class Source:
    """It prints as its name, so that messages can name it."""

    name: object
    choices: list[str] = field(default_factory=list)
    """Sentences for the report."""
    scratch: Path | None = None
    """A folder for matrices that are too large to hold. Without one, all are held."""

    def __str__(self) -> str:
        return str(self.name)

    def note(self, choice: str) -> None:
        logger.info("%s: %s", self.name, choice)
        self.choices.append(choice)


def listed(names: Iterable[object], most: int = MOST_LISTED) -> str:
    texts = list(map(str, names))
    return ", ".join(texts[:most]) + f" and {len(texts) - most:,} more" * (len(texts) > most)

"""Keep the warnings that a run logs, so that its report can show them."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Protocol

IN_A_LOG = re.compile(r"(?m)^\d\d:\d\d:\d\d [^:\n]+: Warning: (.*(?:\n\t.*)*)")

logger = logging.getLogger("rarecells")


class Warned(Protocol):
    @property
    def warnings(self) -> list[str]: ...


class Keeper(logging.Handler):
    def __init__(self, kept: list[str]) -> None:
        super().__init__(logging.WARNING)
        self.kept, self.is_alone = kept, not logger.hasHandlers()

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage() not in self.kept:
            self.kept.append(record.getMessage())
        # Python prints a warning by itself only if no handler takes it.
        if self.is_alone and logging.lastResort:
            logging.lastResort.handle(record)


@contextmanager
def keeping_warnings(kept: list[str], *, is_silent: bool = False) -> Iterator[list[str]]:
    """is_silent: for warnings that the user has had, which the package's other handlers then do not get."""
    others = list(logger.handlers) * is_silent
    logger.addHandler(keeper := Keeper(kept))
    for handler in others:
        logger.removeHandler(handler)
    try:
        yield kept
    finally:
        logger.removeHandler(keeper)
        for handler in others:
            logger.addHandler(handler)


def with_warnings[**Arguments, Result: Warned](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Adds what the function warns of to its result's `warnings`."""

    @wraps(function)
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        with keeping_warnings([]) as kept:
            result = function(*arguments, **keywords)
        result.warnings.extend(kept)
        return result

    return run


def logged_warnings(folder: Path) -> list[str]:
    """Those in the logs of an analysis and of its zooms."""
    logs = [*sorted(folder.glob("logs/**/*.log")), *sorted(folder.glob("zoom/*/logs/*.log"))]
    texts = (log.read_text(encoding="utf-8", errors="replace") for log in logs)
    return [warning.replace("\n\t", " ") for text in texts for warning in IN_A_LOG.findall(text)]

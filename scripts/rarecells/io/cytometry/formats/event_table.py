"""Read events from a text table, with a channel in each column."""

import logging
from itertools import compress
from pathlib import Path

import numpy as np

from rarecells.errors import InputError
from rarecells.io.cytometry.recording import Channel, Recording, recording_of
from rarecells.io.limits import check_limit
from rarecells.io.text.number_table import NumberTable

logger = logging.getLogger(__name__)


def channel_of(heading: str) -> Channel:
    """FlowJo heads a column with "$PnN :: $PnS"."""
    name, _, label = heading.partition("::")
    return Channel(name.strip(), label.strip())


def open_event_table(path: Path) -> Recording:
    table = NumberTable(path)
    headings = table.number_headings
    check_limit(path, "channels", len(headings))
    if all(map(table.is_number, headings)):
        raise InputError(f"{path} starts with numbers. Add a first line that names the channels.")
    if left_out := [table.headings[column] for column in table.text_columns if table.headings[column]]:
        logger.warning("%s: these columns hold text, so they are no channels: %s.", path.name, ", ".join(left_out))
    with np.errstate(over="ignore"):
        blocks = [numbers.astype(np.float32) for numbers, _ in table.blocks()]
    events = np.concatenate([np.empty((0, len(headings)), np.float32), *blocks])
    if len(events) and (is_empty := np.isnan(events).all(axis=0)).any():
        logger.warning("%s: these columns are empty: %s.", path.name, ", ".join(compress(headings, is_empty)))
        events, headings = events[:, ~is_empty], list(compress(headings, ~is_empty))
    return recording_of(path, events, tuple(map(channel_of, headings)))

"""Check that the samples can answer what is asked of them, before any work is done."""

import logging
from collections.abc import Iterable, Sequence

from rarecells.errors import InputError, suggest
from rarecells.io.sheets.subjects import Subjects
from rarecells.io.text.text_table import heading_key
from rarecells.options.flare import TableOptions
from rarecells.options.sheets import CytometryRow

logger = logging.getLogger(__name__)


def check_design(
    rows: Sequence[CytometryRow],
    options: TableOptions,
    increased_in: Iterable[str],
    *,
    needs_training: bool,
    source: str,
) -> None:
    """increased_in: the conditions that zooms name."""
    in_contrasts = [condition for pair in options.contrasts for condition in pair]
    in_zooms = list(increased_in)
    names = [row.sample for row in rows]
    for name in set(options.gated_in or ()).difference(names):
        raise InputError(f'{source} has no sample "{name}" for `gated_in`. {suggest(name, names)}')
    if options.gated_in and not options.workspace:
        raise InputError(f"{source}: `gated_in` is set, but `workspace` is not. Name the file that has the gates.")
    if not (rows := [row for row in rows if not row.is_control]):
        raise InputError(f"{source}: every sample is a control tube. To analyse one by itself, make its role `train`.")
    if needs_training and all(row.role == "test" for row in rows):
        raise InputError(f"{source}: every sample has the role `test`. Make some `train`, or give a stored `model`.")
    known = list(dict.fromkeys(row.condition for row in rows if row.condition))
    for condition in in_contrasts + in_zooms:
        if condition not in known:
            raise InputError(f'{source}: no sample has the condition "{condition}". {suggest(condition, known)}')
        if len(known) == 1:
            raise InputError(f'{source}: "{condition}" is the only condition. Add samples to compare it with.')
    # A zoom with no contrast of its own compares its condition with every other.
    compared = known if set(in_zooms) - {pair[0] for pair in options.contrasts} else in_contrasts
    is_compared = [row.condition in compared or bool(options.trends or options.factors) for row in rows]
    subjects = Subjects.of_sheet(rows, options.subject_column, source)
    subjects.require_clear(is_compared, source, is_named=bool(options.subject_column))
    named = {heading_key(name) for _, name in options.variables}
    own = dict.fromkeys(heading for row in rows for heading in row.own_columns if heading_key(heading) not in named)
    if any(is_compared) and own and subjects.column is None:
        logger.warning(
            "%s: each sample counts as a replicate. If one of the columns %s gives its animal or person, name it as "
            "`subject_column`.",
            source,
            ", ".join(own),
        )
    if options.contrasts or options.variables:
        from rarecells.comparing.checks import check_answerable
        from rarecells.comparing.designs import sheet_design

        check_answerable(sheet_design(rows, options, source), options.contrasts, source)

"""What was decided for the user, and how to decide otherwise."""

from collections.abc import Iterator, Sequence

import pandas as pd

from rarecells import wording
from rarecells.comparing.designs import sheet_design
from rarecells.comparing.questions import heading
from rarecells.flare.results.data import ResultData
from rarecells.io.cytometry.choices import Choice, channel_choices, scale_words, spillover_words
from rarecells.io.sheets.subjects import Subjects
from rarecells.options.flare import TableOptions
from rarecells.options.sheets import CONTROL_ROLES, CytometryRow
from rarecells.report import replicates
from rarecells.report.page import Columns, Section, Table

MOST_LISTED = 12
COLUMNS: Columns = {"topic": ("Topic", str), "choice": ("What was done", str), "option": ("To change it", str)}
CHANNEL_COLUMNS: Columns = {
    "channel": ("Channel", str),
    "is_used": ("Use", lambda is_used: "marker" if is_used else "left out"),
    "reason": ("Why", str),
    "scale": ("Scale", str),
}


def replicate_notes(rows: Sequence[CytometryRow], options: TableOptions, samples: pd.DataFrame) -> list[str]:
    """samples: the analysis's table of that name."""
    subjects = Subjects.of_sheet(rows, options.subject_column)
    is_compared = (samples["n_gated"] > 0) & ~samples["role"].isin(CONTROL_ROLES)
    design = sheet_design(rows, options)[is_compared.to_numpy()]
    own = dict.fromkeys(each for row in rows for each in row.own_columns)
    own |= {"subject": None} if any(row.subject for row in rows) else {}
    ignored = [each for each in own if each != subjects.column and each not in map(heading, design)]
    return list(replicates.sentences(design, subjects, ignored, options.contrasts))


def staining_words(samples: pd.DataFrame) -> str:
    """samples: the stained ones, by name."""
    batches = samples["batch"].fillna("").astype(str)
    aligned = batches[samples.get("aligned_as", batches[:0]).reindex(batches.index).fillna("") != ""].unique()
    words = f"The batches {', '.join(aligned)} were aligned. " * (len(aligned) > 1)
    if (shifts := samples.filter(regex="^shift_").abs().stack()).max() > 0:
        sample, column = shifts.idxmax()
        words += (
            f"Each sample's staining was matched to the others'. The largest shift is {shifts.max():.2f} transformed "
            f"units, of {column.removeprefix('shift_')} in {sample}."
        )
    return words


def choices(level: ResultData, channels: pd.DataFrame) -> Iterator[tuple[str, str, str]]:
    samples, table, reading = level.samples, level.tables["samples"].set_index("sample"), level.samples[0].options
    stained = [each for each in samples if not each.is_control]
    used, left_out = channels[channels["is_used"]], channels["channel"][~channels["is_used"]].tolist()
    more = f" and {len(left_out) - MOST_LISTED} more" * (len(left_out) > MOST_LISTED)
    left = f" Left out: {', '.join(left_out[:MOST_LISTED])}{more}." * bool(left_out)
    yield "Markers", f"Populations are defined on {', '.join(stained[0].markers)}.{left}", "`markers`, `panel`"
    n_several = sum(each.recording.keywords.get("$NEXTDATA", "").strip(" 0") != "" for each in samples)
    several = f"{n_several} of the files hold more than one data set, or their events twice. One was read of each."
    yield "Data sets", several * bool(n_several), "`data_set`"
    yield "Compensation", spillover_words(samples), "`compensate`"
    scales = used["scale"].unique()
    scale = scales[0] if len(scales) == 1 else "one for each channel, as listed below"
    yield "Scale", f"{scale_words(samples)} The scale is {scale}.", "`transform`"
    if reading.within or reading.gate:
        gates = [reading.within] * bool(reading.within) + [f"your gate on {each}" for each in reading.gate or ()]
        yield "Gate", f"Only events within {' and '.join(map(str, gates))} were analysed.", "`gate`, `within`"
    dyes = {each.channels[dye]: None for each in stained if (dye := each.cleanup.signals.dye) is not None}
    yield "Dead-cell dye", f"{', '.join(dyes) or 'None was recognised'}.", "`viability`"
    yield "Clean-up", "Each sample got its own cuts." if reading.clean else "It was off.", "`clean`"
    if controls := [f"{row.sample} ({row.role})" for row in level.rows if row.is_control]:
        yield "Control tubes", f"These are in no fit, total or contrast: {', '.join(controls)}.", "`role` in the sheet"
    yield "Staining", staining_words(table.loc[[each.name for each in stained]]), "`batch` in the sheet"
    yield (
        "Replicates",
        " ".join(replicate_notes(level.rows, level.options, level.tables["samples"])),
        "`subject_column`",
    )
    yield "Model", "A stored model was applied." * level.is_model_stored, "`model`"
    yield "Rare", f"At most {wording.percent(level.options.rare_fraction)} of the events.", "`rare_fraction`"


def choice_section(level: ResultData) -> Section:
    channels = pd.DataFrame(channel_choices(level.samples), columns=list(Choice._fields))
    made = pd.DataFrame([each for each in choices(level, channels) if each[1]], columns=list(COLUMNS))
    return Section(
        "Choices",
        "What the config left open was decided from the files. Check that it suits your experiment.",
        tables=[Table.of("choices", made, COLUMNS)],
        folded_tables=[Table.of("channels", channels, CHANNEL_COLUMNS)],
        folded_title="Each channel, and why it was used or left out",
    )

"""Options of the reports, the exports and the detection limit. None of them changes an analysis."""

from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from rarecells.options.base import Options, option
from rarecells.options.downstream import switch

Sizes = list[Annotated[int, Field(ge=2)]]
LIMIT = "`true`, or the keys below: plant populations in the data, rerun, and report which are found."
REPEATS = "How often each size is planted at each distinctness. The analysis is rerun this often for each distinctness."


class CellPlantingOptions(Options):
    """The populations that are planted among cells."""

    sizes: Sizes = option([3, 4, 6, 10, 20, 40], "How many cells each planted population has.", min_length=1)
    distinctness: list[PositiveInt] = option(
        [30, 10, 3], "How many marker genes each planted population has.", min_length=1
    )
    repeats: int = option(10, REPEATS, ge=1)


class EventPlantingOptions(Options):
    """The populations that are planted among events."""

    sizes: Sizes = option(
        [10, 20, 40, 80, 160, 320], "How many events each planted population has, over all samples.", min_length=1
    )
    distinctness: list[PositiveFloat] = option(
        [8.0, 5.0, 3.0],
        "How far a planted population differs at most on each of two markers, in standard deviations.",
        min_length=1,
    )
    repeats: int = option(10, REPEATS, ge=1)


class CellReportOptions(Options):
    """CIARA's report."""

    map_cells: int = option(30_000, "The report's map shows all rare cells, and at most this many others.", ge=100)
    detection_limit: Annotated[CellPlantingOptions | None, switch(CellPlantingOptions)] = option(None, LIMIT)


class SortingOptions(Options):
    """The sorting strategies."""

    max_gates: int = option(4, "The most two-marker gates in a sorting strategy.", ge=1, le=10)


class EventReportOptions(SortingOptions):
    """FLARE's report and exports."""

    export_fcs: bool = option(True, "`false` leaves out `fcs/`, which is as large as the input.")
    detection_limit: Annotated[EventPlantingOptions | None, switch(EventPlantingOptions)] = option(None, LIMIT)

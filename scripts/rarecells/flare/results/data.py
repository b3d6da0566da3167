"""What a FLARE result holds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from rarecells.arrays import Shorts
from rarecells.comparing.designs import sheet_design
from rarecells.errors import InputError, suggest
from rarecells.flare.populations import tables
from rarecells.flare.populations.labels import UNASSIGNED, Assignment, Labels
from rarecells.flare.populations.model import Model
from rarecells.flare.populations.naming import Naming
from rarecells.interface.warned import keeping_warnings
from rarecells.io.events import Sample
from rarecells.io.sheets.names import zoom_of
from rarecells.options.flare import FlareOptions, ZoomOptions
from rarecells.options.sheets import CytometryRow


@dataclass(frozen=True, repr=False, eq=False)
class ResultData:
    """What the exports and the report read of a `Result`. It is a base apart, since `Result`'s methods call them."""

    assignment: Assignment
    samples: Sequence[Sample]
    rows: Sequence[CytometryRow]
    options: FlareOptions
    seed: int
    names: Mapping[str, str]
    trained: Model
    is_model_stored: bool = False
    region: ZoomOptions | None = None
    above: tuple[ResultData, ...] = ()
    """What a zoom was made from, the whole analysis first."""
    event_names: Mapping[str, pd.Index] = field(default_factory=dict)
    """By sample, for those that were given with names for their rows."""
    written_tables: dict[str, pd.DataFrame] | None = None
    """Those of the folder that it was loaded from."""
    calibrate: Callable[[], Model] | None = None
    """Where no sample needed that yet."""
    warnings: list[str] = field(default_factory=list)
    """Those that were logged while it was made."""

    @cached_property
    def model(self) -> Model:
        """The analysis's trained and calibrated model. `model.save(path)` stores it."""
        return self.calibrate() if self.calibrate else self.trained

    @property
    def name(self) -> str:
        """The zoom's name, or empty for the whole analysis."""
        return zoom_of(self.assignment.model.populations[0])

    @cached_property
    def design(self) -> pd.DataFrame:
        """Each sample's `condition`, `subject`, `batch` and `role`, by its name."""
        return sheet_design(self.rows, self.options)

    @cached_property
    def naming(self) -> Naming:
        return Naming.of(self.assignment.model, self.names)

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The workflow's tables, by the names of their files: `populations`, `abundance`, `contrasts`..."""
        with keeping_warnings(self.warnings):
            return self.written_tables or tables.tabulate(
                self.assignment, self.samples, self.design, self.naming, self.options
            )

    @property
    def populations(self) -> pd.DataFrame:
        """A row for each population. The columns `rare` and `finding` mark the rare ones, and the findings."""
        return self.tables["populations"]

    @property
    def findings(self) -> pd.DataFrame:
        """The rows of `populations` that are findings: rare, no artefact, and apart, changed or new."""
        return self.populations[self.populations["finding"]]

    @property
    def reported(self) -> dict[int, str]:
        """As `rare`, for those that get a card and sorting gates: findings, and what you named or asked a zoom for."""
        table = self.populations
        is_wanted = table["finding"] | (table["population"] != table["model_populations"])
        is_wanted |= table.get("matches_signature", False)
        return {row: name for row, name in self.rare.items() if is_wanted[row]}

    @property
    def rare(self) -> dict[int, str]:
        """The names of the rare populations that have events, by their rows in `populations`."""
        table = self.populations
        return dict(table["population"][table["rare"] & (table["n_events"] > 0)].items())

    def place_of(self, sample: str) -> int:
        if sample not in self.design.index:
            raise InputError(f'There is no sample "{sample}". {suggest(str(sample), self.design.index)}')
        return int(self.design.index.get_loc(sample))

    def labels(self, sample: str) -> Labels:
        return self.assignment.labels[self.place_of(sample)]

    def codes(self, sample: str) -> Shorts:
        """For each of the sample's events, its population's row in `populations`, or −1."""
        return np.append(self.naming.merged_into, UNASSIGNED).astype(np.int16)[self.labels(sample)["population"]]

    def events(self, sample: str) -> pd.DataFrame:
        """A row for each of the sample's events, in their order: `component`, `population`, `probability`, `status`.

        A zoom adds `matches`.
        """
        return tables.event_table(self.labels(sample), self.naming).to_pandas()

"""Options for turning a cytometry file into the events that the model sees."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, PositiveFloat, model_validator

from rarecells.options.base import Options, option

LOGICLE_KEYS = ("top", "width", "decades")


def infinite_as_open(bound: Any) -> Any:
    return None if bound in (math.inf, -math.inf) else bound


def lower_case(word: Any) -> Any:
    return word.lower() if isinstance(word, str) else word


def check_range(bounds: tuple[float | None, float | None]) -> tuple[float | None, float | None]:
    low, high = bounds
    if low is not None and high is not None and low >= high:
        raise ValueError(f"a range is [low, high], but {low:g} is not below {high:g}")
    return bounds


Bound = Annotated[float | None, BeforeValidator(infinite_as_open)]
Range = Annotated[tuple[Bound, Bound], AfterValidator(check_range)]


class TransformOptions(Options):
    """The scale on which markers are modelled."""

    kind: Literal["asinh", "logicle", "none"] = option("asinh", "`none` is for values that are already transformed.")
    cofactor: PositiveFloat | dict[str, PositiveFloat] | None = option(
        None, "For asinh(value / cofactor): one number, or one for each channel. The rest follow their values."
    )
    top: float | None = option(None, "Logicle's T, the top of the scale. By default, the detectors' range.", gt=0)
    width: float = option(0.5, "Logicle's W, the decades that are nearly linear.", ge=0)
    decades: float = option(4.5, "Logicle's M. The result is in decades: `top` becomes this number.", gt=0, le=10)

    @model_validator(mode="before")
    @classmethod
    def from_kind_alone(cls, values: Any) -> Any:
        return {"kind": values} if isinstance(values, str) else values

    @model_validator(mode="after")
    def keys_fit_kind(self) -> Self:
        if self.kind != "asinh" and self.cofactor is not None:
            raise ValueError(f"`cofactor` belongs to `kind: asinh`, not `kind: {self.kind}`")
        for key in LOGICLE_KEYS:
            if self.kind != "logicle" and getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"`{key}` belongs to `kind: logicle`, not `kind: {self.kind}`")
        if 2 * self.width > self.decades:
            raise ValueError("`width` can be at most half of `decades`")
        return self


class PanelRow(Options):
    """What one channel holds, and what it is for."""

    channel: str = option(..., "The channel, by `$PnN` or `$PnS`.")
    marker: str | None = option(None, "Its name in every result. By default, the file's.")
    use: Annotated[Literal["type", "state", "viability", "none"], BeforeValidator(lower_case)] | None = option(
        None, "`type` markers define the populations, `state` markers are only measured. By default, the file tells."
    )


class WorkspaceOptions(Options):
    """The user's own gates."""

    workspace: Path | None = option(None, "A FlowJo 10 workspace or a Gating-ML 2.0 file, whose gates are counted.")
    gated_in: list[str] | None = option(
        None,
        "The samples that the gates were drawn on. In the others they follow the staining. "
        "By default, every sample that the workspace has gates for.",
        min_length=1,
    )


class EventOptions(WorkspaceOptions):
    """Markers, compensation, transform, pre-gating and clean-up."""

    panel: Path | list[PanelRow] | None = option(
        None, "A table with the columns `channel`, `marker` and `use`, or its rows. By default, a stored model's."
    )
    markers: list[str] | None = option(
        None,
        "The channels to model, by `$PnS` or `$PnN`. By default, the panel's `type` markers, or else every stain. "
        "The dead-cell dye is never modelled.",
        min_length=1,
    )
    transform: TransformOptions | None = option(None, "By default, it follows the markers' values.")
    compensate: bool | Path | None = option(
        None, "`true`, `false`, or a CSV file of a spillover matrix. By default, each file's own matrix, if it has one."
    )
    gate: dict[str, Range] | None = option(
        None,
        "Keep the events within `CHANNEL: [low, high]`, in compensated, untransformed units. `null` is no bound. "
        "By default a stored model's gate is used. Give `{}` for none.",
    )
    within: str | None = option(
        None,
        "Analyse only the events in this gate of `workspace`, such as `CD3+/CD4`. "
        'By default a stored model\'s gate is used. Give `""` for none.',
    )
    clean: bool | None = option(
        None,
        "`false` keeps debris, doublets, dead cells and unstable flow. By default they are removed, "
        "unless a stored model was trained with them.",
        paper=False,
    )
    viability: str | None = option(
        None, "The channel of the dead-cell dye. By default, one whose stain is named as such, or a stored model's."
    )
    data_set: int | None = option(None, "Which data set to read, from 1, in FCS files that hold several.", ge=1)


class SettledOptions(EventOptions):
    """How samples were read, with nothing left to choose. `markers` are a model's, and `panel` holds its rows."""

    listed: list[str] | None = option(None, "`markers` as the user gave it, before any was renamed or left out.")

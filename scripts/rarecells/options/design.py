"""Options of a comparison between conditions, which both methods share."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from rarecells.options.base import Contrasts, Options, option


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


Headings = Annotated[list[str], BeforeValidator(as_list, json_schema_input_type=list[str] | str)]


class DesignOptions(Options):
    """What is compared between samples, and what is adjusted for."""

    contrasts: Contrasts = option([], "Pairs of conditions to compare, each as `[condition, reference]`.")
    trends: Headings = option(
        [], "Columns of numbers, such as a dose or a day, along which to look for a rise or fall."
    )
    factors: Headings = option([], "Columns of groups, such as a tissue. Every two of its groups are compared.")
    covariates: Headings = option([], "Columns that every comparison is adjusted for, such as age and sex.")
    subject_column: str | None = option(
        None, "The column of animals or donors. By default `subject`, or one such as `mouse` or `Patient ID`."
    )

    @property
    def variables(self) -> list[tuple[str, str]]:
        """Each key that names columns, with each of its columns."""
        return [(key, name) for key in ("trends", "factors", "covariates") for name in getattr(self, key)]

    @property
    def has_questions(self) -> bool:
        return bool(self.contrasts or self.trends or self.factors)

    @model_validator(mode="after")
    def columns_have_one_use(self) -> Self:
        uses: dict[str, str] = {}
        for key, name in self.variables:
            if (first := uses.setdefault(name.casefold(), key)) != key:
                raise ValueError(f'"{name}" is in both `{first}` and `{key}`. Keep it in `{first}` alone')
        return self

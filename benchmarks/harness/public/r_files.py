"""Read what R saved."""

import warnings
from pathlib import Path
from typing import Any

import rdata


def parse_r(path: Path) -> Any:
    return rdata.parser.parse_file(path).object


def to_python(stored: Any) -> Any:
    # It warns of each R class that it has no type for, and gives that object's slots, which is what is wanted.
    with warnings.catch_warnings(action="ignore"):
        return rdata.conversion.convert(stored, default_encoding="utf-8")


def read_r(path: Path) -> Any:
    """The one object of an .rds or .rda file. A matrix with names becomes a DataFrame."""
    found = to_python(parse_r(path))
    found = found if path.suffix == ".rds" else next(iter(found.values()))
    return found.to_pandas() if hasattr(found, "to_pandas") else found


def slot(stored: Any, *names: str) -> Any:
    """Follow names down a parsed object: through variables, the slots of S4 objects, and environments."""
    for name in names:
        stored = stored.referenced_object or stored
        kind, members = stored.info.type.name, {}
        for pair in stored.value.hash_table.value if kind == "ENV" else [stored.attributes if kind == "S4" else stored]:
            while pair.tag:
                members[to_python(pair.tag)], pair = pair.value
        stored = members[name]
    return stored

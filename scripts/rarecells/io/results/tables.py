"""Keep named tables between steps, with their types, which text would lose; and read written tables back."""

import json
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from rarecells.io.results.output import FORMULA_START, replacing, write_table

Tables = dict[str, pd.DataFrame]
"""By the names of their files."""
MARKERS_SHOWN = 10
"""How many genes one entry of a table lists."""
TEXT_COLUMNS = [
    *("population", "sample", "condition", "reference", "subject", "batch", "zoom"),
    *("marker", "signature", "suggested_name", "evidence", "parent", "node", "flags", "note", "gate_id", "cell"),
    *("channels", "cut", "gates", "origin", "drawn_on", "variable", "gene", "symbol", "use", "joined_with"),
]


def write_tables(tables: Mapping[str, pd.DataFrame], folder: Path) -> None:
    for name, table in tables.items():
        write_table(table, folder / f"{name}.tsv")


def with_plain_text(table: pd.DataFrame) -> pd.DataFrame:
    """Text as categories, which every release of AnnData can write, even in an empty or gappy column."""
    text = table.select_dtypes(exclude=["number", "bool"])
    return table.assign(**{name: pd.Categorical(column.to_numpy(object, na_value="")) for name, column in text.items()})


def save_tables(tables: Mapping[str, pd.DataFrame], folder: Path) -> None:
    with replacing(folder) as draft:
        draft.mkdir()
        for name, table in tables.items():
            table.to_parquet(draft / f"{name}.parquet")
        (draft / "names.json").write_text(json.dumps(sorted(tables)))


def load_tables(folder: Path) -> dict[str, pd.DataFrame]:
    names = json.loads((folder / "names.json").read_text())
    return {name: pd.read_parquet(folder / f"{name}.parquet") for name in names}


def read_table(path: Path) -> pd.DataFrame:
    """What `write_table` wrote. A name such as "NA" or "007" stays as it is, and empty text stays empty."""
    factors = [name for name in pd.read_csv(path, sep="\t", nrows=0) if name.startswith("factor_")]
    text = dict.fromkeys([*TEXT_COLUMNS, *factors], str)
    table = pd.read_csv(path, sep="\t", keep_default_na=False, na_values=[""], dtype=text)
    apostrophe = FORMULA_START.replace("^", "^'", 1)
    table.columns = table.columns.str.replace(apostrophe, "", regex=True)
    for name in table.columns.intersection(list(text)):
        table[name] = (
            table[name].astype("string[python]").fillna("").str.replace(apostrophe, "", regex=True).astype(object)
        )
    return table

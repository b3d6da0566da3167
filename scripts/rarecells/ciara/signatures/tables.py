"""A zoom by signature: every cell of its parent, with those that match as its populations."""

import numpy as np
import pandas as pd

from rarecells import composition
from rarecells.ciara.populations.calibrated import as_table, describe_calls
from rarecells.ciara.populations.candidates import Candidate, Tester
from rarecells.ciara.populations.cells import Cells
from rarecells.ciara.populations.checks.flags import Checker
from rarecells.ciara.populations.describe import Describer
from rarecells.ciara.populations.rarity import Rarity
from rarecells.ciara.populations.search import Search
from rarecells.ciara.results.data import ResultData
from rarecells.ciara.signatures import known_groups
from rarecells.ciara.signatures.asking import Answer, Question, without_answer
from rarecells.errors import InputError
from rarecells.io.matrices.gene_names import GeneFinder
from rarecells.io.results.expression import Expression
from rarecells.io.results.tables import Tables
from rarecells.io.sheets.signatures import Signature
from rarecells.kernels.cells.genes.evidence import MIN_CELLS

SIGNATURE_COLUMNS = {
    **dict.fromkeys(["population", "gene", "level", "found_as"], "str"),
    **{"detected": "float64", "detected_in_rivals": "float64", "shown": "boolean"},
}


def listed_genes(signature: Signature, finder: GeneFinder) -> pd.DataFrame:
    """`gene`, `is_high` and `place`, which is −1 if the data lack it. A gene that is named twice counts once."""
    genes = pd.DataFrame({"gene": list(signature), "is_high": np.array(list(signature.values()), bool)})
    genes["place"] = finder.find(list(signature))
    return genes[(genes["place"] < 0) | ~genes["place"].duplicated()]


def typed_genes(signature: Signature, expression: Expression) -> pd.DataFrame:
    """As `listed_genes`, for a list that a user typed."""
    genes = listed_genes(signature, GeneFinder(expression.genes))
    if (genes["place"] < 0).all():
        raise InputError(
            f"The data have none of the signature's genes ({', '.join(list(signature)[:5])}). Check their spelling, "
            f"and name them as the data do: {', '.join(expression.symbols[:: len(expression.genes) // 3 + 1])}."
        )
    return genes


def stored_genes(markers: pd.DataFrame, finder: GeneFinder) -> pd.DataFrame:
    """As `listed_genes`, by each marker's id if the new data know it, and else by its symbol."""
    names = markers["gene"].where(finder.find(list(markers["gene"])) >= 0, markers["symbol"])
    return listed_genes(dict.fromkeys(names, True), finder)


def ask(cells: Cells, genes: pd.DataFrame, groups: pd.Series, max_q_value: float) -> Answer:
    found, missing = genes[genes["place"] >= 0], ", ".join(genes["gene"][genes["place"] < 0])
    if not genes["is_high"].any():
        return without_answer("It has no marker to look for.")
    if 2 * found["is_high"].sum() < genes["is_high"].sum():
        return without_answer(f"The data lack most of its genes: {missing}.")
    question = Question(cells, found["place"].to_numpy(), found["is_high"].to_numpy(), max_q_value)
    answer = known_groups.answer(question, groups)
    return answer._replace(note=answer.note + f" The data lack {missing}." * bool(missing))


def disjoint_calls(answers: dict[str, Answer], tester: Tester) -> dict[str, Candidate]:
    """A cell that matches several signatures goes to the most distinct. One that keeps too few becomes undecidable."""
    present = [(name, each.match) for name, each in answers.items() if each.match and each.verdict == "present"]
    owners, calls = np.full(len(tester.cells), "", object), {}
    for name, match in sorted(present, key=lambda pair: -pair[1].log_odds):
        members = match.members[owners[match.members] == ""]
        if len(members) < MIN_CELLS or tester.contrast(members) is None:
            others = ", ".join(sorted(set(owners[match.members]) - {""}))
            note = f"Its cells match {others} better." if others else "Too few cells are left to compare with."
            answers[name] = answers[name]._replace(verdict="undecidable", q_value=np.nan, note=note)
            continue
        owners[members] = name
        calls[name] = Candidate.as_given(members, match.log_odds)
    return calls


def match_table(answers: dict[str, Answer], sample_counts: pd.DataFrame, totals: pd.Series) -> pd.DataFrame:
    """A row for each sample × signature. The test is of all samples together."""
    counts = sample_counts.pivot(index="sample", columns="population", values="n_cells")
    counts = counts.reindex(index=totals.index, columns=list(answers)).fillna(0).astype(int)
    table = composition.abundance(counts, totals, count_column="n_cells")
    for column in ("verdict", "q_value", "note"):
        table[column] = [getattr(answers[name], column) for name in table["population"]]
    table.loc[table["verdict"] == "undecidable", ["fraction", "low", "high"]] = np.nan
    is_elsewhere = (table["verdict"] == "present") & (table["n_cells"] == 0)
    table.loc[is_elsewhere, ["verdict", "q_value", "note"]] = ["absent", np.nan, "Only other samples have such cells."]
    return table


def signature_rows(name: str, genes: pd.DataFrame, answer: Answer, symbols: pd.Index) -> list[dict[str, object]]:
    found = genes[genes["place"] >= 0]
    measured = answer.genes.set_axis(found.index[: len(answer.genes)])
    table = genes.join(measured).assign(population=name, level=np.where(genes["is_high"], "high", "low"))
    table["found_as"] = np.where(genes["place"] >= 0, symbols[genes["place"]], "")
    return list(table.to_dict("records"))


def signature_tables(parent: ResultData, questions: dict[str, pd.DataFrame]) -> Tables:
    """questions: by the name that its cells are to get, each signature as `listed_genes` gives it."""
    expression, options, whole = parent.expression, parent.options, parent.whole or parent
    batches = expression.batches(options.batch_column)
    cells = Cells.prepare(expression, parent.embedding.components, parent.neighbours, batches)
    groups = parent.cells["population"].astype("string").fillna(parent.cells["cluster"].astype("string"))
    answers = {name: ask(cells, genes, groups, options.max_q_value) for name, genes in questions.items()}
    tester = Tester(cells, np.zeros((0, 0), np.int32))
    calls = disjoint_calls(answers, tester)

    is_rare = parent.cells["population"].notna().to_numpy(copy=True)
    for call in calls.values():
        is_rare[call.members] = True
    checker = Checker(expression, parent.cells["cluster"].mask(is_rare), expression.samples(options.batch_column))
    rarity = Rarity.of(expression, options.max_fraction)
    search = Search(tester, rarity, options.max_q_value)
    named = {name: (call, None) for name, call in calls.items()}
    tables, population, _ = describe_calls(named, Describer(search, checker, options, parent.seed))

    samples = whole.expression.samples(options.batch_column)
    totals = pd.Series({"all": len(whole.cells)}) if samples is None else samples.value_counts().sort_index()
    rows = [
        row for name, each in answers.items() for row in signature_rows(name, questions[name], each, expression.symbols)
    ]
    return tables | {
        "genes": parent.genes,
        "cells": parent.cells.assign(population=population, matches=pd.notna(population)),
        "matches": match_table(answers, tables["sample_counts"], totals),
        "signature": as_table(rows, SIGNATURE_COLUMNS),
    }

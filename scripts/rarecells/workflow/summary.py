"""The few lines that end a run: what was found, and where the results are."""

import csv
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from rarecells.wording import counted, matches, rounded, searched_words, verdict_words
from rarecells.workflow.plan import Plan

MOST_SHOWN = 8
MARKERS_SHOWN = 4
type Row = dict[str, str]


def read_rows(path: Path) -> list[Row]:
    """A table that has not been written has none."""
    if not path.exists():
        return []
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def size_words(row: Row) -> str:
    unit = "cell" if "n_cells" in row else "event"
    return f"{counted(int(row[f'n_{unit}s']), unit)} ({rounded(100 * float(row['fraction']), 2)}%)"


def change_words(contrast: Row) -> str:
    change = float(contrast["log2_fold_change"])
    if not contrast["reference"]:
        return f"It {'rises' if change > 0 else 'falls'} with {contrast['condition']}."
    direction = "more" if change > 0 else "less"
    # A fold change from no events at all is only the prior's.
    is_measured = all(float(contrast[f"fraction_{side}"]) for side in ("condition", "reference"))
    fold = f"{rounded(2 ** abs(change), 2)}-fold " * is_measured
    return f"It is {fold}{direction} frequent in {contrast['condition']} than in {contrast['reference']}."


def describe(row: Row, contrasts: list[Row]) -> str:
    name = row["population"] + f", like {row.get('suggested_name')}" * bool(row.get("suggested_name"))
    markers = row.get("signature") or ", ".join(row.get("markers", "").split(", ")[:MARKERS_SHOWN])
    sentences = [f"{name}: {size_words(row)}{f', marked by {markers}' * bool(markers)}."]
    evidence = row.get("evidence", "").split(",")
    if "changed" in evidence:
        own = [each for each in contrasts if each["population"] == row["population"] and each["q_value"]]
        sentences += [change_words(each) for each in sorted(own, key=lambda each: float(each["q_value"]))[:1]]
    if "new" in evidence:
        sentences.append("The training samples lack it.")
    if flags := [flag for flag in row["flags"].split(",") if flag not in ("", "new")]:
        sentences.append(f"It is flagged {', '.join(flags)}.")
    return " ".join(sentences)


def shortened(lines: list[str], table: str) -> list[str]:
    return lines[:MOST_SHOWN] + [f"{len(lines) - MOST_SHOWN} more are in {table}."] * (len(lines) > MOST_SHOWN)


def verdicts(detections: list[Row]) -> list[str]:
    """On the test samples, and then each caution once."""
    by_sample: dict[str, list[Row]] = {}
    for row in detections:
        by_sample.setdefault(row["sample"], []).append(row)
    found, unjudged, grown, clear = [], [], [], {}
    for sample, rows in by_sample.items():
        if clones := [f"{row['population']} with {size_words(row)}" for row in rows if row["detected"] == "true"]:
            found.append(f"Test sample {sample} holds what the controls lack: {', '.join(clones)}.")
        elif not all(row["detected"] for row in rows):
            unjudged.append(f"Test sample {sample} has no verdict: {rows[0]['note']}.")
        else:
            clear[sample] = max(float(row["limit_of_detection"] or 0) for row in rows)
            grown += [
                f"{sample} has far more of a normal population than any control: {row['population']}, with "
                f"{size_words(row)}"
                for row in rows
                if row["kind"] == "expanded"
            ]
    lines = shortened([*found, *unjudged], "detections.tsv")
    if clear:
        samples = f"test sample {next(iter(clear))}" if len(clear) == 1 else f"{len(clear)} test samples"
        limit = f"{'up to ' * (len(clear) > 1)}{rounded(100 * max(clear.values()), 2)}%"
        lines.append(f"No new population was detected in {samples}. The limit of detection is {limit}.")
    notes = dict.fromkeys(row["note"] for row in detections if row["detected"] and row["note"])
    return lines + shortened([f"Caution: {note}." for note in (*grown, *notes)], "detections.tsv")


def summarise_folder(title: str, folder: Path) -> Iterator[str]:
    is_cells, answers = title.startswith("CIARA"), read_rows(folder / "matches.tsv")
    if is_cells and answers:
        yield f"{title}:"
        yield from (f"  {each}" for each in verdict_words(answers))
        return
    rare = [row for row in read_rows(folder / "populations.tsv") if row.get("finding", "true") == "true"]
    noun = "rare population" if is_cells else "finding"
    if answers and (folder / "cuts.tsv").exists():
        # The count is the answer. "No finding" before it would read as "none of these cells".
        yield f"{title}: {matches(answers)}." + f" It holds {counted(len(rare), noun)}." * bool(rare)
        yield f"  The count for each sample is in zoom/{folder.name}/matches.tsv."
    else:
        yield f"{title}: {counted(len(rare), noun) if rare else f'no {noun}' + ' was found' * is_cells}."
    if not rare and (search := read_rows(folder / "search.tsv")):
        yield f"  {searched_words(search[0])} See near_misses.tsv."
    contrasts = read_rows(folder / "contrasts.tsv")
    lines = shortened([describe(row, contrasts) for row in rare], "populations.tsv")
    if changed := {
        row["population"] for row in read_rows(folder / "states_tested.tsv") if float(row["n_changed"] or 0)
    }:
        features = "Genes" if is_cells else "Markers"
        lines.append(f"{features} change within {counted(len(changed), 'population')}; see states.tsv.")
    yield from (f"  {line}" for line in (*lines, *verdicts(read_rows(folder / "detections.tsv"))))


def summarise(plan: Plan, workflow: Any) -> str:
    """Covers each analysis of this run that has its table so far. Those of other analyses may be out of date."""
    in_run = {folder for job in workflow.dag.jobs for log in job.log for folder in Path(log).parents}
    lines: list[str] = []
    for method, analyses in (("ciara", plan.config.ciara), ("flare", plan.config.flare)):
        for name, analysis in analyses.items():
            title, folder = f"{method.upper()} {name}", plan.config.outdir / method / name
            if folder not in in_run or not (folder / "populations.tsv").exists():
                continue
            lines += summarise_folder(title, folder)
            for zoom in analysis.zoom:
                if (folder / "zoom" / zoom / "populations.tsv").exists():
                    lines += (f"  {each}" for each in summarise_folder(f"{title}, zoom {zoom}", folder / "zoom" / zoom))
            report = folder.resolve() / "report.html"
            lines.append(f"  Report: {report}" if report.exists() else f"  Tables: {report.parent}")
    return "\n".join(lines)


def announcer(plan: Plan, workflow: Any) -> Callable[[], None]:
    """What prints the summary after a run. The terminal of the `rarecells` command does so itself, last of all."""
    for handler in workflow.logger_manager.get_log_handlers():
        if hasattr(handler, "follow_rarecells"):
            handler.follow_rarecells(workflow, partial(summarise, plan, workflow))
            return lambda: None
    return lambda: print(summarise(plan, workflow))

"""FLARE's findings and clean-up on the public panels: python benchmarks/flare_findings.py FOLDER [SET...] [--seeds N]

FOLDER holds the sets as `rarecells data` writes them.
"""

import argparse
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd

from harness.catalogue import STUDIES
from harness.public.index import PUBLIC
from harness.running.sets import run_flare
from harness.scoring import measures
from rarecells.io.events import Status

FOUND_AGAIN, FOLD = 0.75, 4


def scores(result, events, truth, apart):
    labels = events["population"].cat.codes.to_numpy()
    findings = np.where(events["population"].isin(result.findings["population"]), labels, -1)
    removed = events["status"].isin([each.name.lower() for each in Status]).groupby(truth).mean()
    row = {
        "type_f1": measures.matched_f1(truth, labels).mean(),
        "populations": len(np.unique(labels[labels >= 0])),
        "findings": len(result.findings),
        "artefacts": measures.n_artefacts(truth, findings),
        "excluded_removed": removed.get("excluded"),
        "most_of_a_type_removed": removed.drop(list(measures.NEVER_RARE), errors="ignore").max(),
    }
    if "batch" in result.design and result.design["batch"].nunique() == 2:
        shares = pd.crosstab(labels, events["sample"].map(result.design["batch"]).to_numpy(), normalize="columns")
        uneven = shares.index[shares.max(axis=1) >= FOLD * shares.min(axis=1)]
        row["fourfold_between_batches"] = (np.isin(labels, uneven) & (labels >= 0)).mean()
    return row, measures.matched_f1(truth, findings)[apart]


def found_again(runs):
    """For each finding and each other seed: whether that seed has it as a population, and as a finding."""
    for (findings, called), (others, again) in permutations(runs, 2):
        f1 = 2 * pd.crosstab(called, again)
        f1 /= called.value_counts()[f1.index].to_numpy()[:, None] + again.value_counts()[f1.columns].to_numpy()
        matches = f1.reindex(findings["population"]) >= FOUND_AGAIN
        yield from zip(matches.any(axis=1), matches[others["population"]].any(axis=1), strict=True)


def main(folder, names, n_seeds):
    rows, apart, pairs = [], [], []
    for name in names:
        runs = []
        for seed in range(n_seeds):
            result, truth = run_flare(folder / name, seed)
            tables = [result.events(sample).assign(sample=sample) for sample in result.design.index]
            events = pd.concat(tables, ignore_index=True)
            row, f1 = scores(result, events, truth, PUBLIC[name].apart)
            rows.append({"set": name, **row})
            apart += [(name, *each) for each in f1.items()]
            runs.append((result.findings, events["population"]))
        pairs += [(name, *each) for each in found_again(runs)]
    again = pd.DataFrame(pairs, columns=["set", "as_population", "as_finding"]).set_index("set").astype(float)
    by_set = pd.DataFrame(rows).set_index("set").astype(float).groupby("set", sort=False).mean()
    print(by_set.join(again.groupby("set").mean()).round(3).to_string(na_rep=""))
    developed = again[again.index.isin([name for name in names if PUBLIC[name].role == "developed"])]
    print("\nFound again, in the development sets:", developed.mean().round(3).to_dict())
    by_type = pd.DataFrame(apart, columns=["set", "type", "f1"]).groupby(["set", "type"])["f1"].mean()
    print(f"\nTypes that stand apart, among the findings alone:\n{by_type.round(2).to_string()}")
    print(f"Mean: {by_type.mean():.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", default=STUDIES["flare_findings"])
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    main(arguments.folder, arguments.sets, arguments.seeds)

"""FLARE on simulated experiments: python benchmarks/flare_simulations.py [EXPERIMENT...] [--seeds N]

`sharing` also runs FlowSOM, if `--flowsom` names an environment that has it.
"""

import argparse
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from harness.catalogue import METHODS
from harness.running.environments import without_our_packages
from harness.simulate import experiments
from rarecells import composition, flare

SHAPES = {"Gaussian": {}, "skewed": {"skew": 3}, "skewed and heavy-tailed": {"skew": 2.5, "tail_dof": 5}}


def fit(experiment, names=None, **options):
    samples = {name: experiment.samples[name] for name in names or experiment.samples}
    return flare.run(samples, design=experiment.design, markers=experiment.markers, **options)


def best_f1(is_target, populations):
    table = pd.crosstab(np.asarray(populations), is_target).reindex(columns=[False, True], fill_value=0)
    return float((2 * table[True] / (table.sum(axis=1) + is_target.sum())).max())


def target_f1(experiment, result, names=None):
    names = names or list(result.design.index)
    populations = pd.concat([result.events(name)["population"].cat.codes for name in names])
    is_target = np.concatenate([experiment.is_target(name) for name in names])
    return best_f1(is_target, populations.where(populations >= 0))


def size(seed):
    for label, shape in SHAPES.items():
        for n_markers in (6, 14):
            found = fit(experiments.common_populations(9, n_markers, 4, 50_000, seed, **shape)).tables["populations"]
            print(f"9 {label} populations in {n_markers} markers: {len(found)} found, {found['rare'].sum()} rare")


def stem(seed):
    experiment = experiments.stem_cells(14, 186_000, 1_000_000, seed)
    result = fit(experiment)
    zoom = result.zoom(signature=experiments.STEM_SIGNATURE)
    table = zoom.tables["populations"]
    matches = zoom.events("test")["population"].isin(table.loc[table["matches_signature"], "population"])
    unsupervised = target_f1(experiment, result, ["test"])
    by_signature = best_f1(experiment.is_target("test"), matches.where(matches))
    print(f"stem cells in the test sample: F1 {by_signature:.3f} by signature, {unsupervised:.3f} unsupervised")


def rise(seed):
    experiment = experiments.leukaemia(6, 4, 20_000, seed)
    result = fit(experiment, contrasts=[("diseased", "healthy")])
    top = result.tables["contrasts"].iloc[0]
    is_top = result.events("mouse1_0")["population"] == top["population"]
    f1 = best_f1(experiment.is_target("mouse1_0"), is_top.where(is_top))
    print(f"top of the contrast: F1 {f1:.2f}, log2 fold change {top['log2_fold_change']:.1f}, q {top['q_value']:.1g}")


def shuffled(seed):
    rng = np.random.default_rng(seed)
    for n_subjects, n_replicates in ((6, 1), (6, 4), (12, 1), (12, 4)):
        experiment = experiments.leukaemia(n_subjects, n_replicates, 10_000, seed, rises=False)
        tables, design = fit(experiment).tables, experiment.design
        counts = tables["abundance"].pivot(index="sample", columns="population", values="n_events")
        totals, subjects = (
            tables["samples"].set_index("sample")["n_gated"],
            design.groupby("subject")["condition"].first(),
        )
        alarms = 0
        for _ in range(200):
            design["condition"] = design["subject"].map(
                dict(zip(subjects.index, rng.permutation(subjects), strict=True))
            )
            alarms += composition.contrasts(counts, totals, design, [("diseased", "healthy")])["q_value"].min() <= 0.05
        print(f"{n_subjects} subjects × {n_replicates} replicates: {alarms} of 200 shuffles have a q ≤ 0.05")


def flowsom_f1(experiment, environment):
    if not environment or not (python := environment / "bin" / "python").exists():
        return np.nan
    with tempfile.TemporaryDirectory() as scratch:
        events, output = Path(scratch, "events.npy"), Path(scratch, "output.npz")
        np.save(events, np.concatenate(list(experiment.samples.values())))
        command = [python, METHODS / "peers" / "events" / "run_flowsom.py", events, output]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=without_our_packages())
        labels = np.load(output)["labels"]
    return best_f1(np.concatenate([experiment.is_target(name) for name in experiment.samples]), labels)


def sharing(seed, flowsom):
    for n_rare in (8, 4, 2, 1):
        experiment = experiments.few_in_each(n_rare, 20, 14, 100_000, seed, skew=1, tail_dof=12)
        together = target_f1(experiment, fit(experiment))
        peer = flowsom_f1(experiment, flowsom)
        # With the default, no population may be as small as these.
        alone = np.mean([target_f1(experiment, fit(experiment, [name], min_events=2)) for name in ("s0", "s1", "s2")])
        print(f"{n_rare} in 100,000: F1 {together:.2f} together, {alone:.2f} sample by sample, FlowSOM {peer:.2f}")


if __name__ == "__main__":
    runs = {run.__name__: run for run in (size, stem, rise, shuffled, sharing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", nargs="*", default=list(runs), help=", ".join(runs))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--flowsom", type=Path)
    arguments = parser.parse_args()
    runs["sharing"] = partial(sharing, flowsom=arguments.flowsom)
    for name in arguments.experiments:
        for seed in range(arguments.seeds):
            runs[name](seed)

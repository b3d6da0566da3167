"""Levels and zooms by signature on the labelled panels: python benchmarks/flare_signatures.py FOLDER [--seeds N]

FOLDER holds the sets as `rarecells data` writes them. harness/public/sets.yaml has the signatures.
"""

import argparse
from contextlib import ExitStack
from itertools import combinations, product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from harness.public.index import PUBLIC
from harness.running.sets import run_flare
from rarecells import flare
from rarecells.flare.populations.levels import Yardstick
from rarecells.flare.zoom.columns import locate_signature
from rarecells.flare.zoom.regions import select_signature
from rarecells.kernels.populations import borders, cuts, negatives

CONSTANTS = {"NEGATIVE_REACH": (3.0, 2.5, 3.5), "VALLEY_DEPTH": (0.7, 0.5, 0.85), "SHELF_SHARE": (0.1, 0.2)}
"""The first of each is the default."""
TH17 = {"CD3": "high", "CD4": "high", "IL-17a": "high"}
NOISE_EVENTS = 20_000
NOISES = {
    "normal": lambda rng, n: rng.normal(0.3, 0.4, n),
    "asinh of normal": lambda rng, n: np.arcsinh(rng.normal(0.5, 0.8, n)),
    "heavy tails": lambda rng, n: 0.3 * rng.standard_t(5, n),
    "asinh of log-normal": lambda rng, n: np.arcsinh(rng.lognormal(0, 0.35, n)),
}


def answers(result, signatures):
    """The verdict and the matching events of each, as a zoom finds them before it fits its finer model."""
    yardstick = Yardstick.of(result.assignment, result.samples)
    for signature in signatures:
        located = locate_signature(signature, result.samples[0], None)
        region = select_signature(
            result.assignment, result.samples, result.rows, located, yardstick, result.options.min_events
        )
        yield region.answer["verdict"], np.concatenate(region.matches)


def zoom_scores(result, truth, signatures, settings):
    for setting in settings:
        with ExitStack() as stack:
            for module, (name, value) in product((borders, cuts, negatives), zip(CONSTANTS, setting, strict=True)):
                stack.enter_context(patch.object(module, name, value, create=True))
            for kind, (verdict, found) in zip(signatures, answers(result, signatures.values()), strict=True):
                true = truth == kind
                f1, ratio = 2 * (found & true).sum() / (found.sum() + true.sum()), found.sum() / true.sum()
                yield {"setting": setting, "type": kind, "verdict": verdict, "f1": f1, "ratio": ratio}


def level_outcomes(result, truth, signatures):
    codes = np.concatenate([result.codes(sample) for sample in result.design.index]) + 1
    levels = result.tables["levels"].set_index(["population", "marker"])["level"]
    for kind, signature in signatures.items():
        sizes = np.bincount(codes)
        best = (np.bincount(codes[truth == kind], minlength=len(sizes)) / (sizes + (truth == kind).sum()))[1:].argmax()
        for marker in signature.keys() & set(result.model.markers):
            level, wanted = levels[result.naming.names[best], marker], {"high": "positive", "low": "negative"}
            yield "dim" if level == "dim" else "agree" if level == wanted[signature[marker]] else "opposite"


def noise_answers(result, signatures, seed):
    """Markers of pure noise are modelled beside the real ones, and asked for after each signature's first marker."""
    rng, block = np.random.default_rng(seed), result.samples[0].read(0, result.samples[0].n_events)
    events = pd.DataFrame(block.values[block.status == 0][:NOISE_EVENTS], columns=result.model.markers)
    unit = events.quantile(0.999).max() / 6
    noisy = flare.run({"a": events.assign(**{name: unit * draw(rng, len(events)) for name, draw in NOISES.items()})})
    firsts = dict.fromkeys(next(term for term in each.items() if term[0] in events) for each in signatures.values())
    return answers(noisy, [dict([*first, (name, "high")]) for first in [(), *zip(firsts)] for name in NOISES])


def summary(scores):
    is_close = scores["ratio"].between(1 / 1.5, 1.5).groupby(scores["seed"]).sum().mean()
    return f"mean F1 {scores['f1'].mean():.3f}, lowest {scores['f1'].min():.2f}, {is_close:.1f} counts within 1.5-fold"


def main(data, n_seeds):
    questions = {name: each.signatures for name, each in PUBLIC.items() if each.zooms}
    settings, scores, outcomes, absent = list(product(*CONSTANTS.values())), [], [], {"noise": [], "unstained": []}
    for seed in range(n_seeds):
        for name, asked in questions.items():
            result, truth = run_flare(data / name, seed)
            found = zoom_scores(result, truth, asked, settings if seed == 0 else settings[:1])
            scores += [row | {"set": name, "seed": seed} for row in found]
            outcomes += level_outcomes(result, truth, asked)
            absent["noise"] += noise_answers(result, asked, seed)
        result, _ = run_flare(data / "activation_unstained", seed)
        panels = [each for size in (1, 2) for each in combinations(result.model.markers, size)]
        signatures = [dict.fromkeys(each, "high") for each in panels] + [*questions["activation"].values()]
        absent["unstained"] += answers(result, signatures)
    table = pd.DataFrame(scores)
    default = table[table["setting"] == settings[0]]
    by_type = default.groupby(["set", "type"], sort=False)
    print(by_type.agg({"verdict": "first", "f1": "mean", "ratio": "mean"}).round(2))
    print("Zooms:", summary(default))
    table, held_out = table[table["seed"] == 0], []
    for name, own in table.groupby("set"):
        best = table[table["set"] != name].groupby("setting")["f1"].mean().idxmax()
        held_out.append(own[own["setting"] == best])
        print(f"Without {name}, the best constants are {best}")
    print("Leaving one set out:", summary(pd.concat(held_out)))
    print("Levels:", pd.Series(outcomes).value_counts(normalize=True).round(3).to_dict())
    for kind, found in absent.items():
        n_absent, shares = sum(verdict == "absent" for verdict, _ in found), [each.mean() for _, each in found]
        print(f"{kind}: {n_absent} of {len(found)} absent; {np.mean(shares):.4%} match, at most {max(shares):.3%}")
    result, _ = run_flare(data / "covid_tcell", 0)
    positive = result.tables["levels"].query("marker == 'IL-17a' and level == 'positive'")["population"]
    share = result.populations.set_index("population")["fraction"][positive].sum()
    [(verdict, th17)] = answers(result, [TH17])
    print(f"covid_tcell: {share:.2%} lie in IL-17a positive populations; Th17 is {th17.mean():.2%}, {verdict}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    main(arguments.folder, arguments.seeds)

"""Regression of many features on one design, where replicates are few and each is measured with some known noise.

A feature is a population's log share, a gene's log share, or a marker's median. In replicate i it has the variance

    spread · relative[i] + unit · noise[i].

The second term is what counting or sampling explains, and is known. The spread between replicates is not. A few
replicates say little about it, so its prior is learnt from all features, and each p-value is averaged over what the
spread may still be. Without the second term this is a moderated t-test, and for a lone feature nearly Student's.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh, null_space
from scipy.special import ndtr, softmax

from rarecells.arrays import Array, Mask

LEAST_SPREAD, MOST_SPREAD = 1e-4, 1e2
SPREAD_STEP, CENTRE_STEP = 0.3, 0.15
PRIOR_DOFS = 2.0 ** np.arange(-1, 11)
"""How alike the features' spreads may be, as the degrees of freedom of a scaled inverse chi-square."""
MOST_ROUNDS, SETTLED = 5, 1.1
FEATURES_TO_LEARN_FROM = 200
VALUES_AT_ONCE = 2**18


@dataclass(frozen=True)
class Stratum:
    """Replicates that are compared among themselves: those of subjects that were measured repeatedly, or the rest."""

    rows: NDArray[np.intp]
    tested: Array
    """(rows,): from 0 to 1. The effect is the change between those two values."""
    nuisance: Array
    """(rows, any): what is adjusted for. It spans a constant."""
    is_paired: bool
    relative: Array | float = 1
    """(rows,): how their spreads compare, as far as the design tells."""

    @cached_property
    def free(self) -> Array:
        """(rows, residual degrees of freedom + 1): a basis of all that the nuisance does not explain."""
        return np.asarray(null_space(self.nuisance.T, rcond=1e-9))

    @property
    def is_confounded(self) -> bool:
        return bool(np.allclose(self.tested @ self.free, 0, atol=1e-6))

    @property
    def is_influential(self) -> Mask:
        """(rows,): the replicates that count for more than the average: a smaller group, or the ends of a trend."""
        leverage = (self.tested - self.tested.mean()) ** 2
        return (leverage > 1.001 * leverage.mean()) & (not self.is_paired)


class Fit(NamedTuple):
    """The first three are (features, possible spreads)."""

    effects: Array
    errors: Array
    belief: Array
    influence: Array
    """(rows, features): the effect is the sum of the values by these weights, at the likeliest spread."""
    residuals: Array
    """(rows, features), at that spread."""
    dof: float
    """Of the errors at a given spread. They are known, unless a few replicates carry most of the effect."""

    @property
    def effect(self) -> Array:
        return np.asarray((self.belief * self.effects).sum(axis=1))

    @property
    def error(self) -> Array:
        return np.asarray(np.exp((self.belief * np.log(self.errors)).sum(axis=1)))

    def tail(self, bound: Array, sign: int) -> Array:
        """(features,): the p-value of the effect's lying above `bound`, or with a `sign` of −1 below it."""
        distances = sign * (bound[:, None] - self.effects) / self.errors
        # Student's t as a normal score, which is far quicker than its exact tail.
        scores = np.sign(distances) * np.sqrt((self.dof - 0.5) * np.log1p(distances**2 / self.dof))
        return np.asarray((self.belief * ndtr(scores)).sum(axis=1))


def most_borrowed(dof: int, n_features: int, most_lent: float, *, is_paired: bool) -> float:
    """The most degrees of freedom that the other features add to a feature's own `dof`."""
    # A handful of features cannot show that they are all alike.
    by_features = dof * min(most_lent, min(n_features, FEATURES_TO_LEARN_FROM) ** 2 / 24)
    # Features move together, so 2 subjects a side can look steady in all of them by chance. Pairing removes much of
    # what they share, so 3 pairs are trusted more than their degrees of freedom say.
    by_subjects = (2 * dof - 1 if is_paired else dof) ** 4 / 1.5
    return 1 / (1 / by_features + 1 / by_subjects)


@lru_cache(32)
def possible_spreads(dof: int, most: float) -> tuple[Array, Array, Array]:
    """Spreads so close that one feature's likelihood spans several; priors over them; and those priors as trusted."""
    low, high = np.log([LEAST_SPREAD, MOST_SPREAD])
    logs = np.arange(low, high, min(SPREAD_STEP, 2 / np.sqrt(dof)))
    above = logs - np.arange(low, high, CENTRE_STEP)[:, None]
    # With few replicates, one erratic feature among steady ones easily looks steady too.
    dofs = [PRIOR_DOFS, (1 - 3 / max(dof, 2) ** 3) / (1 / PRIOR_DOFS + 1 / most)]
    priors = softmax(np.multiply.outer(dofs, -(above + np.exp(-above)) / 2), axis=3)
    return np.exp(logs), priors[0].reshape(-1, len(logs)), priors[1].reshape(-1, len(logs))


def belief_in_spreads(log_likelihoods: Array, priors: Array, trusted_priors: Array) -> Array:
    """(features, spreads): the posterior. Each prior counts by how well it explains the other features."""
    likelihoods, stride = softmax(log_likelihoods, axis=1), len(log_likelihoods) // FEATURES_TO_LEARN_FROM + 1
    merit = np.log(likelihoods[::stride] @ priors.T + 1e-300).sum(axis=0)
    is_plausible = merit > merit.max() - 20
    own = np.log(likelihoods @ priors[is_plausible].T + 1e-300)
    belief = likelihoods * (softmax(merit[is_plausible] - own, axis=1) @ trusted_priors[is_plausible] + 1e-300)
    return np.asarray(belief / belief.sum(axis=1, keepdims=True))


def fit_with(
    values: Array, noise: Array, units: Array, relative: Array, stratum: Stratum, most_lent: float
) -> tuple[Fit, Array]:
    """Also gives each squared residual over its expectation (rows, features)."""
    free = stratum.free
    # Along these axes both terms of the variance are diagonal, so one decomposition serves every feature and spread.
    noises, axes = eigh(free.T * noise @ free, free.T * relative @ free)
    axes = free @ axes
    rotated, tested = values.T @ axes, stratum.tested @ axes
    dof, known = len(noises) - 1, np.outer(units, noises)
    spreads, *priors = possible_spreads(dof, most_borrowed(dof, len(units), most_lent, is_paired=stratum.is_paired))

    def at(spread: Array) -> tuple[Array, Array, Array]:
        weights = 1 / (known + spread[..., None])
        information = weights @ tested**2
        return weights, information, (weights * rotated) @ tested / information

    def profile(spread: Array) -> Array:
        weights, information, effect = at(spread[:, None])
        misfit = (weights * rotated**2).sum(axis=2) - effect**2 * information
        log_likelihood = (np.log(weights).sum(axis=2) - np.log(information) - misfit) / 2
        return np.stack([effect.T, information.T**-0.5, log_likelihood.T])

    blocks = np.array_split(spreads, known.size * len(spreads) // VALUES_AT_ONCE + 1)
    effects, errors, log_likelihoods = np.concatenate(list(map(profile, blocks)), axis=2)
    belief = belief_in_spreads(log_likelihoods, *priors)

    likeliest = np.exp(belief @ np.log(spreads))
    weights, information, effect = at(likeliest)
    variances = np.outer(relative, likeliest) + np.outer(noise, units)
    influence = axes @ (weights * tested).T / information
    left = axes @ (weights * (rotated - np.outer(effect, tested))).T
    expected = axes**2 @ weights.T - influence**2 * information
    surprise = (left**2 + 1e-9) / (np.abs(expected) + 1e-9)
    error_dof = 1e9
    if (heavy := stratum.is_influential).any():
        # If those vary more than the rest, the effect is less sure than their common spread says.
        part = (influence**2 * variances * information)[heavy].sum(axis=0)
        own = part * surprise[heavy].mean(axis=0) + (1 - part) * surprise[~heavy].mean(axis=0)
        errors *= np.sqrt(np.maximum(own / surprise.mean(axis=0), 1))[:, None]
        error_dof = int(heavy.sum()) / max(float(part.mean() - heavy.mean()) ** 2, 1e-9)
    return Fit(effects, errors, belief, influence, left * variances, error_dof), surprise


def fit_effects(values: Array, noise: Array, units: Array, stratum: Stratum, most_lent: float = np.inf) -> Fit:
    """values: (the stratum's rows, features). noise: (rows,). units: (features,).

    most_lent: the degrees of freedom that the other features may lend, for each of a feature's own.
    """
    relative, heavy = np.ones(len(noise)) * stratum.relative, stratum.is_influential
    for _ in range(MOST_ROUNDS):
        fit, surprise = fit_with(values, noise, units, relative, stratum, most_lent)
        # A few patients may vary more than many controls in everything. One feature alone says little about that.
        first, second = ((surprise[rows].sum() + 10) / (surprise[rows].size + 10) for rows in (heavy, ~heavy))
        if not heavy.any() or first < SETTLED * second:
            break
        relative[heavy] *= first / second
        relative /= np.exp(np.log(relative).mean())
    return fit

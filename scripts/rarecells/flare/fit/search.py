"""Find the components: a k-means start, then rounds of updates and moves on a weighted subset."""

import logging
import warnings
from dataclasses import dataclass, replace

import numpy as np

from rarecells.arrays import Array
from rarecells.flare.fit.members import Members
from rarecells.flare.fit.moves import Proposer, make_moves
from rarecells.flare.fit.shard import Shard, Subset, total_sums
from rarecells.flare.fit.subset import informative_subset
from rarecells.kernels.mixture import shared_shape
from rarecells.kernels.mixture.gaussians import summed_features
from rarecells.kernels.mixture.scaling import background_density
from rarecells.kernels.mixture.shared_shape import Mixture, ShapePrior, fit_gaussians
from rarecells.kernels.mixture.tiles import UPDATES_PER_SHORTLIST, empty_shortlists
from rarecells.options.flare import FitOptions

logger = logging.getLogger(__name__)

UPDATES_PER_ROUND = 6
ROUNDS_PER_SUBSET = 2
QUIET_ROUNDS = 3
PRUNING_ROUNDS = 2
K_MEANS_EVENTS = 10_000
FIRST_COMPONENTS = 20


def k_means_start(
    sketch: Subset, shifts: Array, noise_variance: Array, n_components: int, seed: int
) -> tuple[Mixture, ShapePrior]:
    """A first mixture from standardised events, with a prior to suit it."""
    from scipy.cluster.vq import kmeans2

    values = sketch.tiles.values - shifts[sketch.tiles.groups]
    background = background_density(values, noise_variance)
    some = values[:: -(-len(values) // K_MEANS_EVENTS)].clip(-8, 8)
    n_components = max(1, min(n_components, len(np.unique(some, axis=0)) // 20))
    with warnings.catch_warnings(action="ignore"):  # An empty cluster is simply dropped.
        _, cluster = kmeans2(some, n_components, minit="++", check_finite=False, seed=np.random.default_rng(seed))
    clusters = [some[cluster == each] for each in np.unique(cluster)]
    prior = ShapePrior(
        np.median([each.var(axis=0) for each in clusters], axis=0) + noise_variance, noise_variance, background
    )
    moments = np.array([summed_features(each, np.ones(len(each))) for each in clusters])
    sizes, means, scatters = fit_gaussians(moments, np.ones(len(moments)), prior)
    sample_sizes = np.bincount(sketch.tiles.groups, sketch.tiles.weights, len(shifts)).astype(float)
    counts = np.outer(sample_sizes, np.append(sizes / sizes.sum(), 1e-3))
    offsets, spread = np.zeros((len(shifts), *means.shape)), np.full(len(noise_variance), 0.05**2)
    return Mixture(means, prior.covariances(sizes, scatters), counts, shifts, offsets, spread), prior


@dataclass
class Search:
    """A mixture on its way to the right size. Its first `n_fixed` prototypes never change."""

    shard: Shard
    mixture: Mixture
    prior: ShapePrior
    subset: Subset
    options: FitOptions
    seed: int
    n_fixed: int = 0
    learn_shifts: bool = True

    def settle(self, n_updates: int) -> None:
        ranks = self.shard.ranks
        own = self.subset.tiles.share(ranks.rank, ranks.size)
        shortlists = empty_shortlists(own, len(self.mixture) + 1)
        for update in range(n_updates):
            if update % UPDATES_PER_SHORTLIST == 0:
                shortlists[:] = 0
            sums = total_sums(own, shared_shape.score_coefficients(self.mixture, self.prior), ranks, shortlists)
            self.mixture = shared_shape.update(
                self.mixture, sums, self.prior, n_fixed=self.n_fixed, learn_shifts=self.learn_shifts
            )

    def members(self, number: int = 0) -> Members:
        return Members.draw(self.subset, self.mixture, self.prior, self.shard.ranks, self.seed, number)

    def round(self, number: int, *, grow: bool) -> int:
        """Make one round of moves, and return how many."""
        logger.debug("Round %d of the search for components", number + 1)
        if number % ROUNDS_PER_SUBSET == 0:
            self.subset = informative_subset(self.shard, self.mixture, self.prior, self.options.subset_size, self.seed)
            self.settle(1)
        if not self.n_fixed:
            self.prior = replace(self.prior, variances=shared_shape.typical_variances(self.mixture))
        proposer = Proposer(
            self.members(number), self.prior, self.options.min_events, self.n_fixed, (self.seed, number)
        )
        limit = self.n_fixed + self.options.max_components // (5 if self.n_fixed else 1)
        self.mixture, moves = make_moves(proposer, limit, self.shard.ranks, grow=grow)
        self.settle(UPDATES_PER_ROUND)
        made = ", ".join(f"{kind} × {count}" for kind, count in sorted(moves.items())) or "no move"
        logger.info("Round %d: %d components after %s", number + 1, len(self.mixture), made)
        return moves.total()

    def run(self, max_rounds: int) -> None:
        self.settle(2 * UPDATES_PER_ROUND)
        number = quiet = 0
        while number < max_rounds and quiet < QUIET_ROUNDS:
            quiet = 0 if self.round(number, grow=True) else quiet + 1
            number += 1
        for extra in range(PRUNING_ROUNDS if number and not quiet else 0):
            self.round(number + extra, grow=False)


def find_components(
    shard: Shard, shifts: Array, noise_variance: Array, options: FitOptions, seed: int, *, learn_shifts: bool = True
) -> tuple[Mixture, ShapePrior]:
    """A mixture that is ready for the full model's updates. Without moves, that is the k-means start."""
    logger.debug("Placing the first components")
    sketch = shard.sketch(seed)
    if not options.max_rounds:
        return k_means_start(sketch, shifts, noise_variance, options.max_components, seed)
    mixture, prior = k_means_start(sketch, shifts, noise_variance, min(FIRST_COMPONENTS, options.max_components), seed)
    search = Search(shard, mixture, prior, sketch, options, seed, learn_shifts=learn_shifts)
    search.run(options.max_rounds)
    return search.mixture, search.prior

"""Cut a continuum into sections.

A Gaussian follows a continuum from end to end, so a rare state at one end, such as the stem cells among the
progenitors, gets no component. Round clusters of one fixed width have to cut across it, as a cytometrist's gates do.

`points` are events (events, markers), drawn uniformly, in the units of `marker_units`.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from rarecells.kernels.mixture import sweeps
from rarecells.kernels.mixture.gaussians import Array
from rarecells.kernels.mixture.grouping import Groups
from rarecells.kernels.mixture.sweeps import Floats, Integers

LARGEST_SCALE_RATIO = 4.0
FEWEST_EVENTS = 100
EVENTS_FOR_SHAPE = 4000
MIXED_VARIANCE = 0.7
"""The share of a marker's variance that its best cut explains. One peak, however skewed, gives 0.67 at most."""
MIXED_CONTRAST = 3.0
SMALLEST_SIDE = 0.05
LEAST_CONTRAST = 2.0
"""The two sides of a cut differ by this much on some marker."""
LEAST_GAIN = 11.0
USUAL_BALANCE = 0.005
"""A cut's gain is its squared contrast, times a power of its sides' shares relative to this."""
SECTION_VARIANCE = 1.5
"""The larger it is, the further a large section pushes its border towards a small one."""
CUT_ITERATIONS = 16
ROUNDS = 2
ITERATIONS = 3
"""More would let small sections drift from the model's components towards the crowd."""


def marker_units(narrow: Array, scale: Array) -> Array:
    """(markers,): the standardised distance that counts as 1. scale: a standard deviation in transformed units.

    Each of three yardsticks misleads on some panels: a marker's noise, its spread over all events, and the unit of
    its transform. This is their geometric mean, as large as the noise on the whole.
    """
    relative = (scale / np.median(scale)).clip(1 / LARGEST_SCALE_RATIO, LARGEST_SCALE_RATIO)
    units = np.cbrt(narrow / relative)
    return units * np.exp(np.log(narrow / units).mean())


def moments_of(points: Floats, label: Integers) -> Groups:
    """Of each label (events,), which are numbered from 0 with none left out."""
    sizes = np.bincount(label)
    shares = csr_array((1 / sizes[label], label, np.arange(len(label) + 1))).T
    means = shares @ points
    return Groups(sizes.astype(float), means, np.maximum(shares @ np.square(points, dtype=float) - means**2, 0))


def is_mixed(points: Floats) -> bool:
    """Whether a group that stands alone is too flat on some marker to be one peak."""
    if len(points) < FEWEST_EVENTS:
        return False
    some = points[:: -(-len(points) // EVENTS_FOR_SHAPE)].astype(np.float64)
    ordered, below = np.sort(some - some.mean(axis=0), axis=0), np.arange(1, len(some)) / len(some)
    balance = below * (1 - below)
    contrasts = -ordered.cumsum(axis=0)[:-1] / (len(some) * balance[:, None])
    cut = (balance[:, None] * contrasts**2).argmax(axis=0)
    contrast = contrasts[cut, np.arange(len(cut))]
    is_flat = balance[cut] * contrast**2 > MIXED_VARIANCE * some.var(axis=0)
    return bool((is_flat & (contrast > MIXED_CONTRAST) & (np.abs(below[cut] - 0.5) < 0.5 - SMALLEST_SIDE)).any())


def settle(points: Floats, label: Integers, variance: float, iterations: int) -> tuple[Integers, Array]:
    """Fit round clusters from `label`. Returns each event's, and their scores (clusters, 1 + markers) on (1, point)."""
    for _ in range(iterations):
        groups = moments_of(points, label)
        heights = variance * np.log(groups.sizes) - (groups.means**2).sum(axis=1) / 2
        scores = np.column_stack([heights, groups.means])
        label = sweeps.best_sections(points, scores, np.zeros(0, np.float32))
        is_used = np.bincount(label, minlength=len(scores)) > 0
        label, scores = (is_used.cumsum() - 1)[label], scores[is_used]
    return label, scores


class Cut(NamedTuple):
    gain: float
    sides: tuple[Integers, Integers]


def best_cut(points: Floats, rows: Integers, n_events: int) -> Cut | None:
    """Two-means on some rows. n_events: of all, also those outside the continuum."""
    if len(rows) < FEWEST_EVENTS:
        return None
    centred = points[rows] - points[rows].mean(axis=0)
    scatter = centred.T @ centred
    along, widest = centred @ np.linalg.eigh(scatter)[1][:, -1], centred[:, np.diag(scatter).argmax()]
    # The longest axis may be mere brightness, a little on every marker. Then the widest marker is tried by itself.
    for heights, view in ((along, centred), (widest, widest[:, None].copy())):
        if not heights.min() <= 0 < heights.max():
            continue
        side, scores = settle(view, (heights > 0).astype(np.int64), 0, CUT_ITERATIONS)
        if len(scores) == 2 and np.abs(contrast := scores[1, 1:] - scores[0, 1:]).max() >= LEAST_CONTRAST:
            # Size counts for more than in Ward's rule: a small group is rare already, and a large one may hide what is.
            balance = side.mean() * (1 - side.mean()) * len(rows) / n_events
            return Cut((balance / USUAL_BALANCE) ** 1.5 * (contrast @ contrast), (rows[side == 0], rows[side == 1]))
    return None


def halved(points: Floats, label: Integers, n_events: int, least_gain: float, most: int) -> Integers:
    """The labels (events,) after each cut that pays, best first, until there are `most`."""
    label = label.copy()
    cuts = [best_cut(points, np.flatnonzero(label == each), n_events) for each in range(label.max() + 1)]
    while len(cuts) < most:
        section = int(np.argmax([cut.gain if cut else 0 for cut in cuts]))
        if not (cut := cuts[section]) or cut.gain < least_gain:
            break
        label[cut.sides[1]] = len(cuts)
        cuts[section], beyond = (best_cut(points, side, n_events) for side in cut.sides)
        cuts.append(beyond)
    return label


def cut_continuum(points: Floats, group: Integers, n_events: int, usual: float, most: int) -> tuple[Integers, Array]:
    """Each event's section, of at most `most`, and the sections' scores in nats. They start as the groups (events,).

    usual: the variance of a usual group, against which gains are measured.
    """
    label = np.unique(group, return_inverse=True)[1]
    for _ in range(ROUNDS):
        label = halved(points, label, n_events, LEAST_GAIN * usual, most)
        label, scores = settle(points, label, SECTION_VARIANCE, ITERATIONS)
    return label, scores / SECTION_VARIANCE

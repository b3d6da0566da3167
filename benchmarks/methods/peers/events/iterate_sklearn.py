"""One iteration of scikit-learn's variational mixture, with 100 components."""

import sys

import numpy as np
from sklearn.mixture import BayesianGaussianMixture
from stopwatch import now, record_median

laps = []


class TimedMixture(BayesianGaussianMixture):
    def _m_step(self, *arguments, **named):
        super()._m_step(*arguments, **named)
        laps.append(now())


model = TimedMixture(n_components=100, init_params="k-means++", max_iter=3, tol=0, random_state=0)
labels = model.fit_predict(np.load(sys.argv[1]))
record_median("iteration", laps)
np.savez(sys.argv[2], labels=labels)

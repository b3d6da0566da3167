"""scikit-learn's Gaussian mixture, with as many components as FlowSOM has metaclusters."""

import os
import sys

import numpy as np
from sklearn.mixture import GaussianMixture

model = GaussianMixture(40, random_state=int(os.environ["BENCHMARK_SEED"]))
np.savez(sys.argv[2], labels=model.fit_predict(np.load(sys.argv[1]).astype(float)))

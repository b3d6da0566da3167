"""FlowSOM: a 10 × 10 map and 40 metaclusters. The bare estimator is its fastest form."""

import os
import sys

import numpy as np
from flowsom.models import FlowSOMEstimator

model = FlowSOMEstimator(xdim=10, ydim=10, n_clusters=40, seed=int(os.environ.get("BENCHMARK_SEED", "0")))
np.savez(sys.argv[2], labels=model.fit_predict(np.load(sys.argv[1])))

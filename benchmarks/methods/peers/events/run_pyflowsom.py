"""FlowSOM's C core: a 10 × 10 map in 10 passes. It has no metaclusters, so each of the 100 nodes is a group."""

import os
import sys

import numpy as np
from pyFlowSOM import map_data_to_nodes, som

events = np.asfortranarray(np.load(sys.argv[1]), float)
nodes = som(events, xdim=10, ydim=10, rlen=10, seed=int(os.environ["BENCHMARK_SEED"]))
np.savez(sys.argv[2], labels=map_data_to_nodes(nodes, events)[0])

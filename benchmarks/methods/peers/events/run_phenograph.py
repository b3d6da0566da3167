"""PhenoGraph. Its Louvain program takes no seed, so two runs may differ."""

import os
import sys

import numpy as np
import phenograph

if __name__ == "__main__":
    labels, _, _ = phenograph.cluster(np.load(sys.argv[1]), n_jobs=int(os.environ["OMP_NUM_THREADS"]))
    np.savez(sys.argv[2], labels=labels)

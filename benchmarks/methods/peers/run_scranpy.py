"""scranpy, from counts to clusters of the shared-neighbour graph and their markers."""

import os
import sys

import h5py
import numpy as np
import scranpy
from scipy.sparse import csc_matrix
from stopwatch import timed

threads = int(os.environ["OMP_NUM_THREADS"])
with timed("read"), h5py.File(sys.argv[1]) as file:
    # The file's rows of cells are the columns that scranpy wants.
    stored = file["X"]
    counts = csc_matrix(tuple(stored[part][:] for part in ("data", "indices", "indptr")), stored.attrs["shape"][::-1])
with timed("normalise, variable genes, PCA"):
    factors = scranpy.center_size_factors(np.asarray(counts.sum(axis=0), float).ravel())
    normalised = scranpy.normalize_counts(counts, factors)
    variances = scranpy.model_gene_variances(normalised, num_threads=threads)["statistics"]
    variable = scranpy.choose_highly_variable_genes(variances["residual"], top=2000)
    components = scranpy.run_pca(normalised[variable, :], number=30, num_threads=threads)["components"]
with timed("neighbours"):
    graph = scranpy.build_snn_graph(components, num_threads=threads)
with timed("clusters"):
    labels = np.asarray(scranpy.cluster_graph(graph)["membership"], int)
with timed("markers"):
    scranpy.score_markers(normalised, labels, num_threads=threads)
np.savez(sys.argv[2], labels=labels)

from unittest.mock import patch

import anndata
import numpy as np
import pytest

from downstream_data import plotted_text, population_of
from rarecells import ciara
from rarecells.ciara.downstream import robustness
from rarecells.errors import InputError
from rarecells.simulate.counts import simulate_counts

pytestmark = pytest.mark.xdist_group("robustness")

NOTHING = {key: [] for key in robustness.SWEPT}


@pytest.fixture(scope="module")
def adata():
    return simulate_counts(420, n_common=2, rare_sizes=[12])


@pytest.fixture(scope="module")
def result(adata):
    return ciara.run(adata, qc=False)


def spy(name):
    return patch.object(robustness, name, wraps=getattr(robustness, name))


def test_a_setting_gives_what_a_run_of_its_own_gives(adata, result):
    setting = {"n_variable_genes": 100, "metric": "euclidean", "k": 20, "threshold": 2.0, "n_cells_high": 10}
    found = ciara.sweep_parameters(result, grid=True, **{key: [value] for key, value in setting.items()})
    alone = ciara.run(adata, qc=False, **setting)
    [row] = found["sweep"].itertuples()
    assert row.correlation == pytest.approx(result.cells["n_localized"].corr(alone.cells["n_localized"]))
    assert (row.n_localized_genes, row.n_populations) == (alone.genes["localized"].sum(), len(alone.populations))
    assert found["survival"][["population", "jaccard", "survives"]].to_numpy().tolist() == [["R1", 1, True]]
    assert "R1" in plotted_text(found)


def test_a_sweep_repeats_only_the_stages_that_a_setting_changes(result):
    values = {"threshold": [1, 2], "n_cells_high": [10], "k": [20], "n_variable_genes": [100], "metric": ["cosine"]}
    with spy("embed") as embed, spy("find_neighbours") as find_neighbours:
        sweep = ciara.sweep_parameters(result, **values)["sweep"]
    assert sweep["setting"].tolist() == ["n_variable_genes=100", "k=20", "threshold=2.0", "n_cells_high=10"]
    assert sweep["changes_graph"].tolist() == [True, True, False, False]
    assert (embed.call_count, find_neighbours.call_count) == (1, 2)
    with spy("embed") as embed, spy("find_neighbours") as find_neighbours:
        assert len(ciara.sweep_parameters(result, grid=True, **values)["sweep"]) == 2
    assert (embed.call_count, find_neighbours.call_count) == (1, 1)


def test_a_setting_of_the_gene_score_alone_keeps_the_calls(adata, result):
    with spy("start_search") as call, spy("find_neighbours") as find_neighbours:
        [row] = ciara.sweep_parameters(result, **NOTHING | {"k": [12]})["sweep"].itertuples()
    assert (call.call_count, find_neighbours.call_count, row.n_surviving) == (0, 0, 1)
    alone = ciara.run(adata, qc=False, k=12)
    assert row.correlation == pytest.approx(result.cells["n_localized"].corr(alone.cells["n_localized"]))
    assert row.correlation < 1


def test_held_out_markers_no_longer_draw_their_cells_together(adata):
    result = ciara.run(adata, qc=False, preset="paper")
    name = population_of(result, "rare1")
    with spy("find_neighbours") as find_neighbours:
        found = ciara.hold_out_markers(result, populations=[name])
    is_rare = (adata.obs["truth"] == "rare1").to_numpy()
    without = robustness.find_neighbours(*find_neighbours.call_args.args)
    assert is_rare[result.neighbours[is_rare, 1:]].mean() > 0.9
    assert is_rare[without[is_rare, 1:]].mean() < 0.5
    assert found["held_out"]["n_held_out"].item() == (result.markers["population"] == name).sum()
    assert name in plotted_text(found)


def test_subsampling_shows_where_a_population_is_lost(result):
    found = ciara.subsample_populations(result, sizes=[50, 6, 3, 2])
    table = found["subsample"].set_index("n_kept")
    assert table["survives"].to_dict() == {6: True, 3: True, 2: False}
    assert table["n_called"].tolist() == [6, 3, 0]
    assert table["markers_p_value"][3] < 1e-6
    assert "cells kept" in plotted_text(found)
    with pytest.raises(InputError, match='names "R7", which was not called'):
        ciara.subsample_populations(result, populations=["R7"])


@pytest.mark.parametrize("preset", [None, "paper"])
def test_the_tree_accounts_for_every_cell_at_every_resolution(preset, adata):
    result = ciara.run(adata, qc=False, preset=preset)
    found = ciara.cluster_tree(result, resolutions=[4, 0.1, 1])
    coarse, middle, fine = (level for _, level in found["cluster_tree"].groupby("resolution"))
    assert coarse["parent"].isna().all()
    assert coarse["n_cells"].sum() == len(adata)
    for parents, children in ((coarse, middle), (middle, fine)):
        sizes = parents.groupby("cluster")["n_cells"].first()
        assert children.groupby("parent")["n_from_parent"].sum().to_dict() == sizes.to_dict()
    assert fine["cluster"].nunique() > coarse["cluster"].nunique()
    assert population_of(result, "rare1") in plotted_text(found)


def test_the_users_own_embedding_is_kept_in_every_run(adata, result):
    own = adata.copy()
    own.obsm["mine"] = result.embedding.components[:, :8]
    result = ciara.run(own, qc=False, embedding="mine")
    assert ciara.hold_out_markers(result)["held_out"].empty
    with spy("find_neighbours") as find_neighbours:
        assert ciara.subsample_populations(result, sizes=[6])["subsample"]["survives"].item()
    assert np.isin(find_neighbours.call_args.args[0], result.embedding.components).all()


def test_an_analysis_without_populations_has_nothing_to_lose():
    result = ciara.run(simulate_counts(150, n_genes=300, n_common=1), qc=False)
    sweep = ciara.sweep_parameters(result, **NOTHING | {"k": [20]})
    assert sweep["sweep"]["n_populations"].item() == 0
    for found in (sweep, ciara.hold_out_markers(result), ciara.subsample_populations(result)):
        assert any("no population" in text for text in plotted_text(found))


@pytest.mark.parametrize("preset", [pytest.param(None, marks=pytest.mark.thorough), "paper"])
def test_gastrula_pgcs_survive_the_corners_of_the_papers_grid_and_without_their_markers(preset, shared):
    result = ciara.run(anndata.read_h5ad(shared / "rna/gastrula.h5ad"), qc=False, preset=preset)
    pgcs = population_of(result, "PGC")
    corners = NOTHING | {"k": [3, 20], "metric": ["euclidean", "cosine"]}
    survival = ciara.sweep_parameters(result, grid=True, **corners)["survival"]
    assert (survival["jaccard"][survival["population"] == pgcs] >= 0.75).tolist() == [True] * 4
    [held_out] = ciara.hold_out_markers(result, populations=[pgcs])["held_out"].itertuples()
    assert held_out.n_held_out >= 5
    assert held_out.jaccard >= 0.75

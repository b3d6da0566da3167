import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, read_h5ad
from scipy.sparse import csr_array
from scipy.stats import dirichlet_multinomial

from count_files import log_normalised, small_counts
from rarecells.ciara.preparation.qc import filter_cells
from rarecells.errors import InputError
from rarecells.io.counts import as_counts
from rarecells.kernels.cells.droplets import ambient_p_values, fit_to
from rarecells.options.counts import CountsOptions


def run_qc(adata, overwrite=False, **options):
    options = CountsOptions(**options)
    return filter_cells(as_counts(adata, options), options, overwrite=overwrite)


def with_faults(first_gene="MT-CO1", **var):
    """Cell 0 is empty, cell 1 is debris, and cell 2 is mostly the first gene."""
    dense = small_counts(n_genes=300).X.toarray()
    dense[0], dense[1, 3:], dense[1, 1], dense[2, 0] = 0, 0, 1, 5000
    return AnnData(csr_array(dense), var=pd.DataFrame(var, [first_gene, *(f"ENSG9{n}" for n in range(299))]))


@pytest.mark.parametrize("overwrite", [False, True])
def test_each_removed_cell_has_its_reason(overwrite):
    adata = with_faults()
    expected = adata.X[3:].toarray()
    kept, removed = run_qc(adata, overwrite)
    assert list(removed["cell"]) == ["0", "1", "2"]
    assert list(removed["reason"]) == ["no counts", "few features", "mitochondrial"]
    np.testing.assert_array_equal(kept.X.toarray(), expected)
    np.testing.assert_array_equal(kept.obs["qc_n_counts"], expected.sum(axis=1))
    np.testing.assert_allclose(kept.obs["qc_mitochondrial_share"], expected[:, 0] / expected.sum(axis=1), rtol=1e-6)


def test_without_qc_every_cell_stays():
    kept, removed = run_qc(with_faults(), qc=False)
    assert (kept.n_obs, len(removed), kept.obs["qc_n_genes"].iloc[0]) == (60, 0, 0)
    assert np.isnan(kept.obs["qc_mitochondrial_share"].iloc[0])


@pytest.mark.parametrize(
    "name", ["mt-Co1", "MT.CO1", "mt:CoI", "mm10___mt-Nd1", "ENSG00000198804.2", "ENSMUSG00000064351"]
)
def test_mitochondrial_genes_are_found_by_name(name):
    assert np.flatnonzero(run_qc(with_faults(name))[0].var["qc_mitochondrial"]).tolist() == [0]


@pytest.mark.parametrize("var", [{"gene_name": ["mt-co1"] + ["x"] * 299}, {"Chromosome": ["MT"] + ["1"] * 299}])
def test_mitochondrial_genes_are_found_by_annotation(var):
    assert "mitochondrial" in set(run_qc(with_faults("ENSDARG1", **var))[1]["reason"])


@pytest.mark.parametrize("name", ["MTOR", "MT1A", "MT2A", "BHMT-AS1"])
def test_qc_says_when_it_finds_no_mitochondrial_gene(name, caplog):
    kept, _ = run_qc(with_faults(name))
    assert kept.obs["qc_mitochondrial_share"].isna().all()
    assert "no mitochondrial gene" in caplog.text


def test_atac_has_no_mitochondrial_filter():
    assert list(run_qc(with_faults(), modality="atac")[1]["reason"]) == ["no counts", "few features"]


def test_normalised_values_lose_the_same_cells():
    adata = with_faults()[1:].copy()
    adata.X = log_normalised(adata.X)
    kept, removed = run_qc(adata)
    assert list(removed["cell"]) == ["1", "2"]
    assert kept.obs["qc_n_counts"].isna().all()


def test_small_cells_and_tissues_rich_in_mitochondria_stay():
    rng = np.random.default_rng(0)
    depths = np.where(np.arange(200) < 5, 150, 3000)
    dense = rng.poisson(depths[:, None] / 3000, (200, 3000))
    dense[:, 0] = depths * rng.uniform(0.4, 0.8, 200)
    adata = AnnData(dense, var=pd.DataFrame(index=["MT-CO1", *map(str, range(2999))]))
    assert run_qc(adata)[0].n_obs == 200
    with pytest.raises(InputError, match=r"removed all 200 cells \(mitochondrial: 195, few features: 5\).*`qc: false`"):
        run_qc(adata, preset="paper")


def test_ordinary_data_sets_keep_their_cells_and_rare_types(shared):
    for name in ("baron_mouse1", "pbmc3k", "paul15", "jurkat_1kgenes", "kang_ifnb", "mca_bladder"):
        adata = read_h5ad(shared / "rna" / f"{name}.h5ad")
        shares = run_qc(adata)[0].obs["truth"].value_counts() / adata.obs["truth"].value_counts()
        assert shares.min() > 0.99, name


def ambient_droplets(rng, profile, depths):
    return np.array([rng.multinomial(depth, rng.dirichlet(2000 * profile)) for depth in depths])


def raw_run():
    """100 cells like the ambient profile, 10 small cells of another, and 2,000 empty droplets, some as deep."""
    rng = np.random.default_rng(0)
    ambient, other = rng.dirichlet(np.full(400, 0.5), 2)
    parts = {
        "cell": rng.poisson(4000 * ambient, (100, 400)),
        "small cell": rng.poisson(200 * other, (10, 400)),
        "empty": ambient_droplets(rng, ambient, np.minimum(rng.lognormal(3.7, 0.8, 2000), 300).astype(int)),
    }
    adata = AnnData(csr_array(np.vstack(list(parts.values()))))
    adata.obs["truth"] = np.repeat(list(parts), [len(part) for part in parts.values()])
    return adata


def test_raw_droplets_are_called_by_default_and_small_cells_stay():
    kept, removed = run_qc(raw_run())
    assert kept.obs["truth"].value_counts().to_dict() == {"cell": 100, "small cell": 10}
    assert set(removed["reason"]) == {"empty droplet"}
    assert run_qc(raw_run(), call_cells=False)[0].n_obs > 2000


def test_each_sample_is_judged_on_its_own():
    adata = raw_run()
    adata.obs["sample"] = np.where(np.arange(adata.n_obs) >= 2080, "shallow and filtered", "raw")
    assert run_qc(adata)[0].obs["sample"].value_counts()["shallow and filtered"] == 30


def test_cells_that_are_each_a_sample_are_judged_together():
    adata = with_faults()
    adata.obs["sample"] = adata.obs_names
    assert len(run_qc(adata)[1]) == 3


def test_cell_calling_needs_empty_droplets():
    with pytest.raises(InputError, match="`call_cells: false`"):
        run_qc(small_counts(), call_cells=True)


def test_real_raw_droplets(shared):
    adata = read_h5ad(shared / "rna" / "mbrain_unfiltered.h5ad")
    kept, removed = run_qc(adata)
    assert (kept.obs["qc_n_counts"] >= 1000).sum() >= 100
    assert kept.n_obs < 250
    assert kept.n_obs + len(removed) == 50_000


def test_the_fit_is_the_dirichlet_multinomial_likelihood():
    rng = np.random.default_rng(0)
    weights, droplets = rng.gamma(1, size=20), rng.multinomial(30, np.full(20, 0.05), 8)
    differences = fit_to(csr_array(droplets), weights) - dirichlet_multinomial.logpmf(droplets, weights, 30)
    assert np.ptp(differences) < 1e-9


def test_p_values_of_empty_droplets_are_uniform():
    rng = np.random.default_rng(0)
    profile = rng.dirichlet(np.full(1000, 0.3))
    ambient, tested = (csr_array(ambient_droplets(rng, profile, [depth] * 1500)) for depth in (60, 200))
    p_values = ambient_p_values(tested, ambient, 2000, rng)
    assert 0.02 < np.mean(p_values <= 0.05) < 0.08
    assert 0.4 < np.median(p_values) < 0.6

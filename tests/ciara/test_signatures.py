import numpy as np
import pandas as pd
import pytest
from anndata import read_h5ad
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform

from rarecells import ciara
from rarecells.errors import InputError
from rarecells.io.matrices.gene_names import GeneFinder, current_symbols
from rarecells.io.sheets.signatures import as_signature, well_known
from rarecells.kernels.cells.genes.signature import likeness
from rarecells.simulate.counts import simulate_counts

PLASMA = ["IGJ", "MZB1", "TNFRSF17", "DERL3", "XBP1", "FKBP11", "SEC11C", "CD38"]


@pytest.fixture(scope="module")
def counts():
    """The best markers of `rare1` are named as those of plasma cells, with one old symbol."""
    counts = simulate_counts(1400, n_common=2, rare_sizes=(16, 8))
    own, others = (counts.X[(counts.obs["truth"] == "rare1").to_numpy() == side].mean(axis=0) for side in (1, 0))
    names = counts.var_names.to_numpy(object)
    names[np.argsort(own / (others + 0.1))[-8:]] = PLASMA
    counts.var_names = names
    return counts


@pytest.fixture(scope="module")
def earlier(counts):
    return ciara.run(counts[:700].copy())


def later(counts, n_rare):
    """Other cells than those of `earlier`: this many of `rare1`, and none of `rare2`."""
    truth = counts.obs["truth"][700:]
    return counts[[*truth.index[truth == "rare1"][:n_rare], *truth.index[truth.str.startswith("common")]]].copy()


@pytest.fixture(scope="module")
def few(counts):
    """With a limit that lets the blind search call nothing."""
    return ciara.run(later(counts, 4), max_fraction=0.001)


@pytest.mark.parametrize("signature", ["Plasma cells", ["jchain", *PLASMA[1:], "MISSING"]], ids=["name", "list"])
def test_a_signature_matches_exactly_the_cells_of_its_type(few, signature):
    zoom = few.zoom("plasma", signature=signature)
    assert few.populations.empty
    assert np.flatnonzero(zoom.cells["matches"]).tolist() == [0, 1, 2, 3]
    [row] = zoom.tables["matches"].to_dict("records")
    assert (row["verdict"], row["n_cells"], row["fraction"]) == ("present", 4, 4 / len(few.cells))
    assert row["q_value"] < 1e-3
    assert zoom.tables["signature"]["found_as"].tolist()[:8] == PLASMA
    assert ("The data lack MISSING" in row["note"]) == isinstance(signature, list)


def test_a_type_that_is_not_there_is_absent(counts):
    without = later(counts, 0)
    without.obs["sample"] = np.arange(len(without)) % 2
    zoom = ciara.run(without).zoom(signature="plasma")
    assert zoom.tables["matches"]["verdict"].tolist() == ["absent", "absent"]
    assert zoom.populations.empty and not zoom.cells["matches"].any()


def test_cells_that_have_a_low_gene_do_not_match(few):
    zoom = few.zoom(signature=dict.fromkeys(PLASMA[:-1], "high") | {PLASMA[-1]: "low"})
    assert zoom.tables["matches"]["verdict"].tolist() == ["absent"]


def test_cells_with_a_small_part_of_the_list_are_no_match(few):
    others = few.expression.symbols[np.argsort(few.expression.counts[:4].sum(axis=0), kind="stable")[:5]]
    zoom = few.zoom(signature=[*PLASMA[:3], *others])
    [row] = zoom.tables["matches"].itertuples()
    assert row.verdict == "undecidable" and "too little of the list" in row.note
    assert not zoom.cells["matches"].any()


def test_a_type_whose_genes_the_data_lack_is_undecidable(few):
    [row] = few.zoom(signature="ionocyte").tables["matches"].to_dict("records")
    assert row["verdict"] == "undecidable" and "FOXI1" in row["note"] and np.isnan(row["high"])


def test_stored_populations_are_found_in_new_data_under_their_names(counts, earlier, few, tmp_path):
    earlier.to_anndata().write_h5ad(path := tmp_path / "result.h5ad")
    zoom = few.zoom("old", stored=path)
    name = earlier.cells["population"][(counts.obs["truth"][:700] == "rare1").to_numpy()].mode()[0]
    assert zoom.cells["population"].dropna().to_dict() == dict.fromkeys(range(4), name)
    assert sorted(zoom.tables["matches"]["verdict"]) == ["absent", "present"]
    pd.testing.assert_frame_equal(few.zoom("old", stored=earlier).cells, zoom.cells)
    page = few.report(tmp_path / "a.html", zooms=[zoom]).read_text("utf-8")
    assert f'href="#zoom-old">old.{name}</a> is present' in page
    with pytest.raises(InputError, match='names "R9"'):
        few.zoom(stored=path, populations=["R9"])
    counts[:5].copy().write_h5ad(path)
    with pytest.raises(InputError, match="is no result of CIARA"):
        few.zoom(stored=path)


def test_genes_are_found_by_any_of_their_names():
    features = pd.DataFrame(index=["Igj", "HLA.DRA", "ENSG00000148773.14", "CAVIN2"])
    assert GeneFinder(features).find(["JCHAIN", "HLA-DRA", "mki67", "SDPR", "CD4"]).tolist() == [0, 1, 2, 3, -1]


def test_each_well_known_name_gives_its_own_genes_by_current_symbols():
    for name, entry in well_known().items():
        assert all(list(as_signature(each)) == entry["genes"] for each in [name, *entry.get("also", [])])
        assert set(entry["genes"]) <= set(current_symbols().values())


def test_a_common_type_is_present_even_if_most_of_its_cells_miss_each_gene(shared):
    adata = read_h5ad(shared / "rna" / "pbmc3k.h5ad")
    result, truth = ciara.run(adata), adata.obs["truth"]
    # The T cells fill several clusters.
    lists = {" T": ["CD3G", "CD2", "LCK", "CD27", "CD3E"], "^B": ["CD19", "BANK1", "CD22", "FCER2", "BLK", "VPREB3"]}
    for pattern, signature in (lists | {"FCGR3A": "cd16_monocyte"}).items():
        is_type = truth.str.contains(pattern)
        zoom = result.zoom(signature=signature)
        matched = is_type[zoom.cells.query("matches")["cell"]]
        assert matched.sum() > 0.85 * max(len(matched), is_type.sum()), zoom.tables["matches"]["note"][0]


def test_a_common_relative_does_not_stand_for_an_absent_type(shared):
    adata = read_h5ad(shared / "rna" / "pbmc3k.h5ad")
    result = ciara.run(adata[adata.obs["truth"].str.endswith(" T")].copy())
    [row] = result.zoom(signature="nk").tables["matches"].itertuples()
    assert row.verdict == "absent" and "as in a related type" in row.note


def test_likeness_is_that_of_the_dense_residuals():
    rng = np.random.default_rng(0)
    values = rng.poisson(0.5 + 2 * np.outer(np.arange(40) < 5, np.arange(200) < 30)).astype(np.float32)
    batches = np.arange(40) % 2
    known = np.column_stack([np.log1p((values > 0).sum(axis=1)), np.eye(2)[batches]])
    scaled = values[:, 3:] / np.sqrt(values[:, 3:].std(axis=0))
    cosines = 1 - pdist(scaled - known @ np.linalg.lstsq(known, scaled)[0], "cosine")
    excess = (squareform(cosines)[:5, :5].sum() / 20 - cosines.mean()) / cosines.std()
    assert likeness(csr_array(values), 5, np.arange(3), batches) == pytest.approx(excess / (1 - 5 / 40) ** 2, rel=1e-3)

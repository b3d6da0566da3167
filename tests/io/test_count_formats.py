import csv
import gzip

import h5py
import numpy as np
import pytest
from anndata import AnnData, read_h5ad

import count_files
from count_files import FORMATS, small_counts
from rarecells.errors import InputError
from rarecells.io.counts import read_counts
from rarecells.io.matrices import sparse
from rarecells.io.matrices.disk.attached import matrix_of
from rarecells.io.matrices.layout import read_layout
from rarecells.io.results.expression import Expression
from rarecells.kernels.cells import rows
from rarecells.options.counts import CountsOptions

ADATA = small_counts()


def read(path, **options):
    return read_counts(path, CountsOptions(**options))


def table(folder, text, **options):
    (folder / "counts.csv").write_text(text)
    return read(folder / "counts.csv", **options)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_matrix(name, tmp_path, monkeypatch):
    monkeypatch.setattr(sparse, "BLOCK_VALUES", 1000)
    counts = read(FORMATS[name](ADATA, tmp_path))
    assert list(counts.obs_names) == list(ADATA.obs_names)
    assert list(counts.var_names) == list(ADATA.var_names)
    assert (counts.X.format, counts.X.dtype, counts.uns["rarecells"]["normalised"]) == ("csr", np.float32, False)
    for part in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(counts.X, part), getattr(ADATA.X, part))


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_matrix_if_it_is_too_large_to_hold(name, tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "MOST_HELD", 100)
    counts = read_counts(FORMATS[name](ADATA, tmp_path), CountsOptions(), tmp_path / "scratch")
    np.testing.assert_array_equal(rows.in_memory(matrix_of(counts)).toarray(), ADATA.X.toarray())


def test_real_files_have_their_stated_values(shared):
    with (shared / "formats" / "expected.tsv").open() as file:
        listed = list(csv.DictReader(file, delimiter="\t"))
    assert listed
    for row in listed:
        counts = read(shared / "formats" / row["path"])
        stated = int(row["cells"]), int(row["features"]), int(row["total_counts"])
        # That row counts the antibodies too. Its note has the numbers of the genes.
        stated = (1024, 100, 10694) if row["path"] == "citeseq_v3" else stated
        assert (*counts.shape, counts.X.data.sum(dtype=float)) == stated, row["path"]


@pytest.mark.parametrize(("name", "n_peaks"), [("multiome_h5", 3), ("h5mu", 5)])
def test_atac_takes_the_peaks_and_says_so(name, n_peaks, tmp_path):
    counts = read(FORMATS[name](ADATA, tmp_path), modality="atac")
    assert counts.shape == (ADATA.n_obs, n_peaks)
    assert "atac" in counts.uns["rarecells"]["choices"][0]


def test_a_modality_that_is_absent_is_named(tmp_path):
    with pytest.raises(InputError, match=r"no feature of `modality: atac`.*3 Antibody Capture"):
        read(count_files.cite_seq_folder(ADATA, tmp_path), modality="atac")


def test_cell_ranger_atac_names_peaks_from_the_bed_file(tmp_path):
    (count_files.cellranger_2(ADATA[:, :3], tmp_path) / "genes.tsv").unlink()
    count_files.write_lines(tmp_path / "peaks.bed", ["chr1\t10\t20", "chr1\t30\t40", "chrX\t5\t9"])
    assert list(read(tmp_path, modality="atac").var_names) == ["chr1:10-20", "chr1:30-40", "chrX:5-9"]
    with pytest.raises(InputError, match="Set `modality: atac`"):
        read(tmp_path)


def test_genomes_are_matched_by_barcode(tmp_path):
    count_files.cellranger_2(ADATA[:40, :50], tmp_path / "filtered_gene_bc_matrices" / "hg19")
    count_files.cellranger_2(ADATA[:29:-1, 50:], tmp_path / "filtered_gene_bc_matrices" / "mm10")
    expected = ADATA.X.toarray()
    expected[40:, :50] = expected[:30, 50:] = 0
    np.testing.assert_array_equal(read(tmp_path)[ADATA.obs_names].X.toarray(), expected)


@pytest.mark.parametrize("name", ["cellranger_2", "kallisto", "parse"])
def test_a_square_matrix_follows_its_pipeline(name, tmp_path):
    square = ADATA[:, : ADATA.n_obs]
    np.testing.assert_array_equal(read(FORMATS[name](square, tmp_path)).X.toarray(), square.X.toarray())


def test_a_folder_of_several_samples_is_not_guessed_at(tmp_path):
    count_files.geo_prefix(ADATA, tmp_path)
    with pytest.raises(InputError, match=r"GSM123_matrix.*GSM12_matrix.*`samples`"):
        read(tmp_path)


def test_lists_that_do_not_fit_the_matrix_are_named(tmp_path):
    count_files.write_lines(count_files.cellranger_2(ADATA, tmp_path) / "barcodes.tsv", ADATA.obs_names[:9])
    with pytest.raises(InputError, match=r"barcodes\.tsv 9 barcodes"):
        read(tmp_path)
    (tmp_path / "barcodes.tsv").unlink()
    with pytest.raises(InputError, match="no list of barcodes"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("seurat.rds", "write10xCounts"),
        ("counts.xlsx", "CSV UTF-8"),
        ("GSE1_RAW.tar", "Unpack"),
        ("counts.h5ad", "HDF5"),
        ("counts.bam", "no known format"),
    ],
)
def test_other_formats_are_refused_with_the_way_out(name, message, tmp_path):
    (tmp_path / name).write_bytes(gzip.compress(b"X\n"))
    with pytest.raises(InputError, match=f"(?s){name}.*{message}"):
        read(tmp_path / name)


@pytest.mark.parametrize("name", ["h5ad", "multiome_h5", "loom", "geo_prefix", "tsv_of_genes", "csv_of_cells"])
def test_a_truncated_file_is_refused(name, tmp_path):
    path = FORMATS[name](ADATA, tmp_path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=rf"{path.name}.*cut short"):
        read(path)


@pytest.mark.parametrize(
    ("sizes", "message"), [("120 60 900000000", "more than the file can hold"), ("120 6000000000 1", "are accepted")]
)
def test_a_header_that_claims_too_much_is_refused(sizes, message, tmp_path):
    lines = ["%%MatrixMarket matrix coordinate integer general", sizes, "1 1 1"]
    count_files.write_lines(count_files.cellranger_2(ADATA, tmp_path) / "matrix.mtx", lines)
    with pytest.raises(InputError, match=message):
        read(tmp_path)


@pytest.mark.parametrize(("key", "value"), [("indices", 10**6), ("indptr", 10**9), ("shape", 4 * 10**7)])
def test_hdf5_arrays_that_disagree_are_refused(key, value, tmp_path):
    with h5py.File(path := count_files.multiome_h5(ADATA, tmp_path), "a") as file:
        file["matrix"][key][-1] = value
    with pytest.raises(InputError, match="damaged"):
        read(path)


def test_a_dense_matrix_that_was_never_written_is_refused(tmp_path):
    with h5py.File(path := count_files.loom(ADATA, tmp_path), "a") as file:
        del file["matrix"], file["layers"]
        file.create_dataset("matrix", (30_000, 2_000_000), np.float32, chunks=(64, 64))
    with pytest.raises(InputError, match="damaged"):
        read(path)


def test_odd_matrix_market_lines_are_read_or_refused(tmp_path):
    path = count_files.cellranger_2(ADATA, tmp_path) / "matrix.mtx"
    start = "%%MatrixMarket matrix coordinate integer general\n120 60 2\n1 1 2.5\n"
    path.write_text(start + "1 2 1e+05 ")
    assert list(read(path).X.data) == [2.5, 1e5]
    for rest in ("", "1 2 1\0\0\0", "999 2 1\n"):
        path.write_text(start + rest)
        with pytest.raises(InputError, match="damaged"):
            read(path)


def test_an_unknown_encoding_is_refused(tmp_path):
    with h5py.File(path := count_files.h5ad(ADATA, tmp_path), "a") as file:
        file["obs"].attrs["encoding-version"] = "99.0.0"
    with pytest.raises(InputError, match="newer anndata"):
        read(path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["h5ad_of_anndata_06", "h5ad_of_seuratdisk", "h5ad_without_x"])
def test_what_anndata_reads_keeps_its_labels(name, tmp_path):
    path = FORMATS[name](ADATA, tmp_path)
    assert read_h5ad(path).n_obs == ADATA.n_obs
    Expression.from_anndata(read(path)).save(tmp_path / "stored")
    assert list(Expression.load(tmp_path / "stored").cells["kind"][:2]) == ["B", "T"]


def test_an_embedding_of_anndata_06_is_read(tmp_path):
    layout = read_layout(
        count_files.h5ad_of_anndata_06(ADATA, tmp_path), np.arange(9), CountsOptions(embedding="X_pca")
    )
    assert layout["embedding"].shape == (9, 3)


def test_an_empty_anndata_is_refused(tmp_path):
    AnnData(np.zeros((0, 4))).write_h5ad(tmp_path / "none.h5ad")
    with pytest.raises(InputError, match="0 cells"):
        read(tmp_path / "none.h5ad")


def test_a_table_whose_names_do_not_tell_needs_cells_in(tmp_path):
    text = ",p,q,r\na,1,2,3\nb,4,5,6\n"
    with pytest.raises(InputError, match="`cells_in: rows`"):
        table(tmp_path, text)
    assert table(tmp_path, text, cells_in="rows").shape == (2, 3)
    assert table(tmp_path, text, cells_in="columns").shape == (3, 2)


@pytest.mark.parametrize(
    ("text", "genes"),
    [
        (",p,q\nACTB,1,2\nNA,3,4\n", ["ACTB", "NA"]),
        ("gene,p,q\n7157,1,2\n0060,3,4\n", ["7157", "0060"]),
        ("gene,p,q\na,1,2\n,3,4\n", ["a", "feature_2"]),
        ("cell,a,b\n1,1,3\n2,2,4\n", ["a", "b"]),
        ("ACTB,CD4\n1,3\n2,4\n", ["ACTB", "CD4"]),
        ("barcode,type,a,b\nx,T,1,3\ny,B,2,4\n", ["a", "b"]),
        ('gene,p,q\n"a,1",1,2\nb,3,4\n__no_feature,9,9\n', ["a,1", "b"]),
        ("# featureCounts\nGeneid,Chr,Start,End,Strand,Length,p,q\na,1,5,9,+,4,1,2\nb,1,5,9,-,4,3,4\n", ["a", "b"]),
    ],
)
def test_only_counts_are_taken_from_a_table(text, genes, tmp_path):
    counts = table(tmp_path, text)
    assert list(counts.var_names) == genes
    np.testing.assert_array_equal(counts.X.toarray(), [[1, 3], [2, 4]])


@pytest.mark.parametrize("kind", [">i4", ">f8"])
def test_big_endian_columns_can_be_grouped_and_stored(kind, tmp_path):
    adata = ADATA.copy()
    adata.obs["plate"], adata.var["length"] = (np.arange(adata.n_obs) % 2).astype(kind), np.ones(adata.n_vars, kind)
    adata.write_h5ad(tmp_path / "counts.h5ad")
    with h5py.File(tmp_path / "counts.h5ad") as file:
        assert file["obs/plate"].dtype == kind
    Expression.from_anndata(read(tmp_path / "counts.h5ad")).save(tmp_path / "stored")
    stored = Expression.load(tmp_path / "stored")
    assert stored.batches("plate").tolist() == adata.obs["plate"].tolist()
    assert (stored.genes["length"] == 1).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gene,p,q\na,1,2\nb,,4\n", 'row "b", column "p"'),
        ("gene,p,q\na,1,2\nb,#REF!,4\n", 'line 3, column "p"'),
        ("gene\tp\tq\na\t1,5\t2\nb\t2,5\t4\n", "decimal point"),
        ("ACTB,0,0,1\nCD4,3,4,0\n", "must name each column"),
        ("gene,p,q\n", "0 cells|0 features"),
        ("", "empty"),
    ],
)
def test_a_faulty_table_names_the_cause(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        table(tmp_path, text)

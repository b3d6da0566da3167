"""What a feature is: its modality, its symbol, and whether it is mitochondrial."""

import logging

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rarecells.errors import InputError

logger = logging.getLogger(__name__)

TYPE_COLUMNS = ("feature_types", "feature_type")
FEATURE_TYPES = {"rna": ("Gene Expression", "GEX"), "atac": ("Peaks", "ATAC")}
OTHER_TYPES = ("Antibody Capture", "ADT", "CRISPR Guide Capture", "Multiplexing Capture", "Antigen Capture", "Custom")
SYMBOL_COLUMNS = (
    *("symbol", "gene_symbol", "gene_symbols", "gene_name", "gene_names", "feature_name", "gene_short_name"),
    *("gene", "genename", "name", "hgnc_symbol", "mgi_symbol", "external_gene_name"),
)
CHROMOSOME_COLUMNS = ("chromosome", "chrom", "chr", "seqnames")
GENE_ID = r"(?:\w+_)?(?:ENS[A-Z]*G|FBgn|WBGene)\d+"
PEAK = r"[\w.]+[:_-]\d+[_-]\d+$"
# After an optional genome: MT-CO1, mt-Co1, MT.CO1 (as R rewrites it), mt:CoI (fly).
MITOCHONDRIAL_SYMBOL = r"(?i)(?:.*[_|])?mt[-.:_][a-z]"
HUMAN_MITOCHONDRIAL_NUMBERS = (
    *(198695, 198712, 198727, 198763, 198786, 198804, 198840, 198886, 198888, 198899, 198938, 212907, 228253),
    *(210082, 211459),
)
MITOCHONDRIAL_IDS = {f"ENSG{number:011}" for number in HUMAN_MITOCHONDRIAL_NUMBERS} | {
    f"ENSMUSG{number:011}" for number in range(64336, 64373)
}


def feature_table(ids: pd.Index, symbols: pd.Index | None = None, types: pd.Index | None = None) -> pd.DataFrame:
    """Features under their symbols, or their ids where they have none, with scanpy's column names."""
    names = ids if symbols is None else symbols.where(symbols != "", ids)
    columns = {"gene_ids": None if symbols is None else ids, "feature_types": types}
    return pd.DataFrame({key: values for key, values in columns.items() if values is not None}, index=names)


def text_column(features: pd.DataFrame, names: tuple[str, ...]) -> pd.Series | None:
    """The first of the named columns that there is, in any letter case."""
    columns = {str(name).lower(): name for name in features}
    found = [features[columns[name]] for name in names if name in columns]
    return found[0].astype("string").fillna("").astype(str) if found else None


def mostly(names: pd.Index, pattern: str) -> bool:
    return bool(np.mean(names[:: len(names) // 1000 + 1].str.match(pattern)) > 0.5)


def of_modality(features: pd.DataFrame, modality: str, source: object) -> NDArray[np.bool_]:
    types = text_column(features, TYPE_COLUMNS)
    # Some atlases use the same column for biotypes, such as "protein_coding".
    if types is None or not types.isin([*FEATURE_TYPES["rna"], *FEATURE_TYPES["atac"], *OTHER_TYPES]).any():
        if modality == "rna" and mostly(features.index, f"chr{PEAK}"):
            raise InputError(f"{source} holds peaks, such as {features.index[0]}, not genes. Set `modality: atac`.")
        return np.ones(len(features), bool)
    keep = types.isin(FEATURE_TYPES[modality]).to_numpy()
    others = ", ".join(f"{number:,} {kind}" for kind, number in types[~keep].value_counts().items())
    if not keep.any():
        raise InputError(
            f"{source} has no feature of `modality: {modality}`, only {others}. Change that key or the file."
        )
    if others:
        logger.info(
            "%s: taking the %d features of `modality: %s`, and leaving %s.", source, keep.sum(), modality, others
        )
    return keep


def with_symbols(features: pd.DataFrame) -> pd.DataFrame:
    """With a column `symbol`, if the features are named by ids and another column has their symbols."""
    symbols = text_column(features, SYMBOL_COLUMNS)
    if symbols is None or not mostly(features.index, rf"{GENE_ID}|\d+$"):
        return features
    return features.assign(symbol=np.where(symbols == "", features.index, symbols))


def without_version(ids: pd.Index) -> pd.Index:
    return ids.str.replace(rf"^({GENE_ID})\.\d+$", r"\1", regex=True)


def is_mitochondrial(features: pd.DataFrame) -> NDArray[np.bool_]:
    """By symbol, by chromosome, or by the Ensembl ids of human and mouse."""
    names = features.index
    found = names.str.match(MITOCHONDRIAL_SYMBOL) | names.str.contains(rf"(?:{'|'.join(MITOCHONDRIAL_IDS)})(?:\D|$)")
    for columns, pattern in ((SYMBOL_COLUMNS, MITOCHONDRIAL_SYMBOL), (CHROMOSOME_COLUMNS, r"(?i)(?:chr)?mt?$")):
        if (column := text_column(features, columns)) is not None:
            found = found | column.str.match(pattern).to_numpy(bool)
    return np.asarray(found, bool)

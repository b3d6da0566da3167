"""CIARA's downstream analyses, from the config to their files."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

from downstream_data import save_as_fragments
from rarecells import ciara
from rarecells.errors import InputError
from rarecells.simulate.counts import simulate_counts
from rarecells.workflow.plan import make_plan

ONE_SETTING = {"k": [20], "threshold": [], "n_cells_high": [], "n_variable_genes": [], "metric": []}


def planned_rules(output):
    return set(re.findall(r"^(?:local)?rule (\w+):", output, re.MULTILINE))


def test_every_analysis_runs_and_none_reruns_or_delays_the_calls(snakemake, tmp_path):
    adata = simulate_counts(400, n_genes=1000, rare_sizes=[12], median_depth=1500)
    adata.obs["sample"] = ["a", "b", "c", "d"] * 100
    adata.obs["dose"] = [0, 1, 2, 4] * 100
    adata.write_h5ad(tmp_path / "counts.h5ad")
    save_as_fragments(adata, tmp_path)
    (tmp_path / "orthologs.tsv").write_text("".join(f"{gene}\t{gene}\n" for gene in adata.var_names))
    result = ciara.run(adata, qc=False)
    result.markers.to_csv(tmp_path / "lists.csv", index=False)
    downstream = {
        "compare": {"my atac": {"orthologs": "orthologs.tsv"}},
        "multiomics": "my atac",
        "marker_lists": "lists.csv",
        "composition": {"trends": ["dose"]},
        "trajectories": {"it's": {"start": "C1", "clusters": ["R1", "C2"]}},
        "robustness": ONE_SETTING | {"sizes": [6]},
    }
    rna = {"input": "counts.h5ad", "qc": False}
    atac = {"input": "fragments.tsv.gz", "modality": "atac", "fragments": {"regions": "genes.bed", "min_fragments": 1}}
    config = {"ciara": {"rna": rna | downstream, "my atac": atac}}
    calls = planned_rules(snakemake(tmp_path, config, "results/ciara/rna/populations.tsv", "--dry-run"))
    assert calls == {"quality_control", "embed_cells", "build_knn", "score_genes", "call_populations", "measure_states"}

    names = ["compare_my atac", "multiomics_my atac", "suggested_names", "composition", "states", "trajectory_it's"]
    plots = [
        f"results/ciara/rna/plots/{name}.svg" for name in [*names, "sweep", "held_out", "subsample", "cluster_tree"]
    ]
    plots.append("results/ciara/my atac/plots/fragments.svg")
    snakemake(tmp_path, config, *plots)
    for plot in plots:
        assert ElementTree.parse(tmp_path / plot).getroot().tag.endswith("svg")

    def table(name):
        return pd.read_csv(tmp_path / "results/ciara/rna" / f"{name}.tsv", sep="\t")

    assert table("compare/my atac/matches")["matched"].tolist() == [True]
    assert table("multiomics/my atac/populations")["confirmed"].tolist() == [True]
    assert table("suggested_names")["suggested"].tolist() == [True]
    assert table("composition/abundance")["n_cells"].sum() == 400
    states = ciara.measure_states(result, trends=["dose"])["states"]
    assert table("states")["p_value"].to_numpy() == pytest.approx(states["p_value"]) and len(states) > 100
    assert table("robustness/subsample")["n_called"].tolist() == [6]
    in_memory = ciara.trace_lineages(result, **downstream["trajectories"]["it's"])["cells"]
    assert table("trajectories/it's/cells")["pseudotime"].to_numpy() == pytest.approx(in_memory["pseudotime"], abs=1e-3)

    downstream["robustness"]["k"] = [10]
    downstream["trajectories"]["it's"]["start"] = "C2"
    assert planned_rules(snakemake(tmp_path, config, *plots, "--dry-run")) == {"sweep_parameters", "trace_lineages"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"compare": ["mose"]}, 'compare names "mose", which is no other CIARA analysis. Did you mean "mouse"'),
        ({"multiomics": ["human"]}, 'multiomics names "human", which is no other'),
        ({"compare": {"mouse": {"orthologs": "absent.tsv"}}}, "compare.mouse.orthologs names absent.tsv"),
        ({"compare": {"mouse": {"ortologs": "a"}}}, 'Did you mean "orthologs"'),
        ({"marker_lists": "sheet.csv"}, "sheet.csv has no header with the columns `name` and `gene`"),
        ({"composition": {"contrasts": [["day2", "day 1"]]}}, 'no sample has the condition "day2"'),
        ({"composition": {"trends": ["condition"]}}, "a trend needs two or more values, and 4 subjects"),
        ({"robustness": {"grids": True}}, 'Did you mean "grid"'),
        ({"fragments": {"regions": "sheet.csv"}}, "Add `modality: atac`"),
        ({"modality": "atac", "fragments": {"regions": "absent.bed"}}, "fragments.regions names absent.bed"),
        ({"samples": None, "input": "fragments.tsv.gz"}, "holds fragments. Add `fragments"),
    ],
)
def test_a_fault_is_found_before_any_job(keys, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.h5ad", "b.h5ad", "fragments.tsv.gz"):
        Path(name).touch()
    Path("sheet.csv").write_text("sample,path,condition\na,a.h5ad,day 1\nb,b.h5ad,day 2\n")
    with pytest.raises(InputError, match=re.escape(message)):
        make_plan({"ciara": {"human": {"samples": "sheet.csv"} | keys, "mouse": {"input": "a.h5ad"}}}, [], Path())

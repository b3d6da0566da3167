import subprocess
import sys

import pandas as pd


def test_the_demo_finds_what_it_planted_and_says_so_briefly(tmp_path):
    command = [sys.executable, "-m", "rarecells.cli", "demo", "--cores", "2"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    results = tmp_path / "results"
    assert "CIARA demo: 2 rare populations.\n  R1: 20 cells (1%), marked by " in done.stdout
    assert sorted(pd.read_csv(results / "ciara/demo/populations.tsv", sep="\t")["n_cells"]) == [6, 20]
    stem = pd.read_csv(results / "flare/demo/zoom/stem/populations.tsv", sep="\t").query("matches_signature")
    assert len(stem) == 1
    assert stem["signature"].iloc[0] in done.stdout
    assert "-fold more frequent in treated than in control." in done.stdout
    assert f"Report: {results / 'ciara/demo/report.html'}\n" in done.stdout
    assert done.stdout.endswith(f"Report: {results / 'flare/demo/report.html'}\n")
    for name in ("ciara/demo/result.h5ad", "ciara/demo/report.html", "flare/demo/model.npz", "flare/demo/report.html"):
        assert (results / name).stat().st_size > 1000

    n_steps = len(list(tmp_path.glob("*/**/logs/*.log")))
    progress = [line for line in done.stderr.splitlines() if " so far. " not in line]
    assert progress[0] == f"Running {n_steps} steps."
    assert sum(f"/{n_steps}  " in line for line in progress) == n_steps > len(progress) - 10
    assert done.stderr.count("Warning: FLARE demo: Dead cells were not removed") == 1
    assert "rule train_model:" in next((tmp_path / ".snakemake/log").iterdir()).read_text()

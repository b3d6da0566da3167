"""Another Snakefile imports this one, makes its input, and uses its results."""

import os
import subprocess
import sys

from projects import rules_run, save_sample, save_sheet

SNAKEFILE = """
rule count:
    input: "rare/flare/f/populations.tsv"
    output: "count.txt"
    shell: "wc -l < {input} > {output}"

module rarecells:
    snakefile: SNAKEFILE
    config: {"outdir": "rare", "flare": {"f": {"samples": "sheet.tsv"}}}

use rule * from rarecells as rare_*

use rule train_model from rarecells as rare_train_model with:
    threads: 1

rule fetch:
    input: "raw.fcs"
    output: "a.fcs"
    shell: "cp {input} {output}"

onsuccess:
    print("The outer hook ran.")
"""
OURS = {"rare_train_model", "rare_assign_events", "rare_write_tables"}


def test_a_module_waits_for_its_input_and_guards_the_users_files(tmp_path, pytestconfig, warm_start):
    def run():
        command = [sys.executable, "-m", "snakemake", "--cores", "1"]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(command, cwd=tmp_path, env=os.environ | warm_start, text=True, **streams).stdout

    (tmp_path / "Snakefile").write_text(SNAKEFILE.replace("SNAKEFILE", repr(str(pytestconfig.rootpath / "Snakefile"))))
    save_sample(tmp_path / "raw.fcs", 0)
    save_sheet(tmp_path / "sheet.tsv", "a")
    output = run()
    assert rules_run(output) == {"fetch", "count", *OURS}, output
    assert output.count("FLARE f: 1 finding") == output.count("The outer hook ran.") == 1
    assert (tmp_path / "count.txt").read_text() == "5\n"
    assert "Nothing to be done" in run()

    save_sample(tmp_path / "raw.fcs", 1)
    (tmp_path / "rare/flare/f/medians.tsv").write_text("mine")
    assert "medians.tsv was changed after rarecells wrote it" in run()
    (tmp_path / "rare/flare/f/medians.tsv").unlink()
    assert rules_run(run()) == {"fetch", "count", *OURS}

"""Odd names, other encodings, full disks and read-only folders give a result or a message, and no traceback."""

import errno
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
import yaml

import rarecells
from projects import contents, save_sample, save_sheet
from rarecells.errors import InputError
from rarecells.io.results.output import replacing

RARECELLS = [sys.executable, "-m", "rarecells.cli"]


def run(*command, **options):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert "Traceback" not in done.stdout
    return done


@pytest.fixture
def project(tmp_path):
    save_sample(tmp_path / "a.fcs", 0)
    save_sheet(tmp_path / "sheet.tsv", "a")
    (tmp_path / "config.yaml").write_text("flare:\n  f:\n    samples: sheet.tsv\n")
    return tmp_path


@pytest.fixture
def mounting():
    """Runs a shell script that may mount folders, which no other process sees."""
    if not shutil.which("unshare") or run("unshare", "-rm", "true").returncode:
        pytest.skip("this machine gives no private mounts")
    return lambda script, *arguments, **options: run("unshare", "-rm", "sh", "-ec", script, "sh", *arguments, **options)


def test_angle_brackets_in_names_stay_text_in_the_reports(snakemake, project):
    zoom = {"<results>": {"signature": {"CD3": "high"}}}
    config = {"outdir": "<out>", "flare": {"<b>": {"samples": "sheet.tsv", "zoom": zoom}}}
    snakemake(project, config)
    assert (project / "<out>/flare/<b>/zoom/<results>/populations.tsv").exists()
    assert "<title>&lt;b&gt;: FLARE" in (project / "<out>/flare/<b>/report.html").read_text()
    (project / "<out>/flare/<b>/figures/mine.svg").write_text("<svg/>")
    snakemake(project, config, "--report", project / "run.zip")
    names = {name.rpartition("/")[2] for name in zipfile.ZipFile(project / "run.zip").namelist()}
    assert "populations.svg" in names
    assert "mine.svg" not in names


@pytest.mark.parametrize(
    ("encoding", "flags"), [("cp1252", []), ("utf-16", ["config.yaml"]), ("utf-8-sig", ["--configfile=config.yaml"])]
)
def test_a_config_may_be_saved_in_any_usual_encoding(project, encoding, flags):
    text = yaml.safe_dump({"flare": {"Müller µ": {"samples": "sheet.tsv"}}}, allow_unicode=True, line_break="\r\n")
    (project / "config.yaml").write_bytes(text.encode(encoding))
    assert "FLARE Müller µ: Write FLARE's report" in run(*RARECELLS, "run", *flags, "--dry-run", cwd=project).stdout


def test_a_full_disk_is_called_one(project, mounting):
    script = 'mkdir results; mount -t tmpfs -o size=64k none results; "$@" || find results -name ".draft*" > drafts'
    output = mounting(script, *RARECELLS, "run", cwd=project).stdout
    assert "cannot be written: the disk is full" in output.splitlines()[-1]
    assert "fault in rarecells" not in output
    assert (project / "drafts").read_text() == ""


def test_a_used_up_quota_is_called_one_and_leaves_the_earlier_file(tmp_path):
    (tmp_path / "a.tsv").write_text("earlier")
    with pytest.raises(InputError, match=r"a\.tsv cannot be written: .* quota"), replacing(tmp_path / "a.tsv") as draft:
        draft.write_text("half")
        raise OSError(errno.EDQUOT, "Disk quota exceeded")
    assert contents(tmp_path) == {"a.tsv": b"earlier"}


def test_a_read_only_package_and_home_need_no_setting(project, mounting):
    (project / "home").mkdir()
    script = 'for each in "$1" home; do mount -o bind,ro "$each" "$each"; done; shift; "$@"'
    variables = {name: value for name, value in os.environ.items() if "CACHE" not in name} | {"HOME": f"{project}/home"}
    in_python = [sys.executable, "-c", "import rarecells.kernels.cells.columns, rarecells.kernels.mixture.passes"]
    for command in ([*RARECELLS, "run", "results/flare/f/model.npz"], in_python):
        done = mounting(script, *rarecells.__path__, *command, cwd=project, env=variables)
        assert done.returncode == 0, done.stdout

import subprocess
import sys

import pytest
from snakemake.cli import get_argument_parser

from rarecells.cli.init import copy_profile
from rarecells.cli.run import PROFILE, WORKFLOW, snakemake_arguments
from rarecells.errors import InputError


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config.yaml").touch()


def parsed(*flags, is_demo=False):
    """As Snakemake reads them."""
    return get_argument_parser().parse_args(snakemake_arguments(list(flags), is_demo=is_demo))


def test_flags_and_targets_pass_through(tmp_path):
    given = parsed("a.tsv", "-c3", "--dry-run", "--config", "seed=1")
    assert (given.targets, given.cores, given.dryrun, given.config) == (["a.tsv"], 3, True, ["seed=1"])
    assert list(map(str, given.configfile)) == [str(tmp_path / "config.yaml")]


def test_another_config_replaces_the_usual_one(tmp_path):
    (tmp_path / "other.yaml").touch()
    for flags in (["other.yaml", "a.tsv"], ["a.tsv", "--configfile", "other.yaml"]):
        given = parsed(*flags)
        assert (list(map(str, given.configfile)), given.targets) == (["other.yaml"], ["a.tsv"])


def test_the_demo_and_the_users_config_never_stand_in_for_each_other():
    assert not parsed(is_demo=True).configfile
    with pytest.raises(InputError, match="rarecells init"):
        parsed("--directory", "elsewhere")
    with pytest.raises(InputError, match="rarecells run"):
        parsed("config.yaml", is_demo=True)


def test_the_users_profile_wins_over_the_one_that_came_along(tmp_path):
    given = parsed("--profile", "slurm")
    assert (given.profile, given.cores) == ([str(WORKFLOW / PROFILE)], None)
    copy_profile(tmp_path)
    assert parsed("--profile=slurm").profile == [str(tmp_path / PROFILE)]
    assert parsed("--profile", "mine").profile == ["mine"]


@pytest.mark.parametrize("command", [[], ["init"], ["run"], ["demo"]])
def test_help_loads_no_library(command):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "rarecells.cli", *command, "--help"], capture_output=True, text=True
    )
    assert done.stdout.startswith(" ".join(["usage: rarecells", *command]))
    assert not {"numpy", "pydantic", "snakemake", "yaml"} & set(done.stderr.split())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("zoom:\n\ttregs: {signature: Treg}\n", "typed.yaml, line 2 has a tab"),
        ("zoom:\n    a: 1\n  b: 2\n", "typed.yaml is not valid YAML at or before line 3"),
        ("seed: 0\noutdir: a\x07\n", "typed.yaml, line 2 has an invisible character"),
    ],
)
def test_a_slip_in_the_config_is_named_by_its_line(tmp_path, text, message):
    (config := tmp_path / "typed.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        snakemake_arguments([str(config)], is_demo=False)


def test_a_json_config_may_hold_tabs(tmp_path):
    (config := tmp_path / "typed.json").write_text('{\n\t"seed": 0\n}')
    assert str(config) in snakemake_arguments(["--configfile", str(config)], is_demo=False)

"""One run on files with scatter, time and a viability dye, in which every artefact is planted and kept."""

import numba
import numpy as np
import pandas as pd
import pytest

from flare_helpers import best_match, populations
from rarecells import flare
from rarecells.errors import InputError
from rarecells.flare.fit import shard
from rarecells.flare.populations import findings
from rarecells.flare.populations.tables import channel_summary
from rarecells.flare.results.planting import MovedSample
from rarecells.io.cytometry import sample as reading
from rarecells.io.results.fcs_writer import write_fcs
from rarecells.kernels.mixture.passes import TILE
from rarecells.simulate.cytometry import Panel

MARKERS = ["CD3", "CD19", "CD14", "CD56"]
PLANTED = {
    "T": ("CD3", 4000, ""),
    "B": ("CD19", 3000, ""),
    "doublets": ("CD3 CD19", 100, "doublet-like"),
    "clog": ("CD14 CD56", 80, "time-burst"),
    "dead": ("", 400, "dead-like"),
    "private": ("CD19 CD56", 60, "one-sample"),
    "bright": ("CD14", 300, "margin"),
    "NK": ("CD56", 50, ""),
}
OPTIONS = {"markers": MARKERS, "transform": {"cofactor": 150}, "gate": {"FSC-A": [2e4, None]}, "clean": False}
KINDS = np.array(list(PLANTED))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("artefacts"), np.random.default_rng(0)
    panel = Panel.of(np.array([np.isin(MARKERS, positive.split()) for positive, *_ in PLANTED.values()]), rng)
    paths, frames = {name: folder / f"{name}.fcs" for name in "xy"}, []
    for name, path in paths.items():
        values, truth = panel.sample(
            [size * (name == "x" or kind != "private") for kind, (_, size, _) in PLANTED.items()], rng
        )
        kind, n = KINDS[truth], len(truth)
        values[:, 2] = values[:, 2].clip(None, panel.means[-2, 2] + 0.15)
        values[kind == "clog", 2] -= 1.5
        events = pd.DataFrame(150 * np.sinh(values), columns=MARKERS).assign(
            **{
                "FSC-A": rng.uniform(1e4, 1e5, n),
                "FSC-W": rng.normal(70_000, 4000, n) * np.where(kind == "doublets", 1.7, 1),
                "DAPI": 150 * np.sinh(rng.normal(np.where(kind == "dead", 4, 0.5), 0.3)),
                "Time": np.where(kind == "clog", rng.uniform(30, 33, n), rng.uniform(0, 100, n)),
            }
        )
        write_fcs(path, events, events.columns)
        frames.append(events.assign(sample=name, kind=kind))
    result, events = flare.run(paths, **OPTIONS), pd.concat(frames, ignore_index=True)
    called = populations(result)
    return (
        result,
        events.assign(population=called),
        {kind: best_match(events["kind"] == kind, called)[0] for kind in KINDS},
    )


def test_each_artefact_gets_its_flag_and_nothing_else_does(run):
    result, _, name_of = run
    flags = result.tables["populations"].set_index("population")["flags"]
    assert {kind: flags[name] for kind, name in name_of.items()} == {kind: each[2] for kind, each in PLANTED.items()}


def test_signatures(run):
    result, _, name_of = run
    signatures = result.tables["populations"].set_index("population")["signature"]
    assert signatures[name_of["T"]] == "CD3+ CD19-" and signatures[name_of["NK"]] == "CD56+ CD14- CD19-"


def test_fractions_are_of_the_gated_events(run):
    result, events, _ = run
    inside = events["FSC-A"].astype(np.float32) >= 2e4
    assert events["population"][~inside].isna().all()
    abundance = result.tables["abundance"]
    np.testing.assert_allclose(
        abundance["fraction"], abundance["n_events"] / abundance["sample"].map(inside.groupby(events["sample"]).sum())
    )


def test_medians_cover_channels_that_were_not_modelled(run):
    result, events, _ = run
    events = events.assign(DAPI=np.arcsinh(events["DAPI"] / 150), CD3=np.arcsinh(events["CD3"] / 150))
    expected = events.groupby(["sample", "population"], observed=True)[["CD3", "DAPI", "FSC-W"]].median()
    found = result.tables["medians"].set_index(["sample", "population"]).loc[list(expected.index), expected.columns]
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


def test_names_merge_populations_in_every_output(run, tmp_path):
    result, events, name_of = run
    result.named({name_of["T"]: "lymphocytes", name_of["B"]: "lymphocytes"}).write(tmp_path)
    size = events["population"].isin([name_of["T"], name_of["B"]]).sum()
    for table in ("populations", "abundance", "medians"):
        assert (
            pd.read_csv(tmp_path / f"{table}.tsv", sep="\t").query("population == 'lymphocytes'")["n_events"].sum()
            == size
        )
    assert (pd.read_parquet(tmp_path / "events")["population"] == "lymphocytes").sum() == size


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        ({}, {}, "There is no sample"),
        ({"a": np.ones((5, 2))}, {"markers": ["A", "B"]}, "5 events to fit"),
        ({"a": np.ones((50, 2))}, {}, "Give them as `markers`"),
        ({"a": pd.DataFrame({"CD3": [1.0]})}, {"markers": ["CD4"]}, 'lacks the marker "CD4"'),
        ({"a": np.ones((50, 1))}, {"markers": ["A"], "transform": "asinh"}, "used as they are"),
        ({"a": np.ones((50, 1))}, {"design": pd.DataFrame({"role": ["test"]}, ["a"])}, "every sample has the role"),
        ({"a": np.ones((50, 1))}, {"max_component": 3}, 'Did you mean "max_components"'),
    ],
)
def test_bad_calls(samples, options, message):
    with pytest.raises(InputError, match=message):
        flare.run(samples, **options)


def test_threads_and_chunks_change_no_label_or_table(run, monkeypatch):
    result = run[0]
    tables = result.tables
    monkeypatch.setitem(vars(numba.config), "NUMBA_NUM_THREADS", 3)
    for module in (shard, findings):
        monkeypatch.setattr(module, "CHUNK", 2 * TILE)
    again = flare.run({sample.name: sample.recording.path for sample in result.samples}, **OPTIONS)
    assert all(np.array_equal(again.labels(name), result.labels(name)) for name in "xy")
    assert all(again.tables[name].equals(table) for name, table in tables.items())


def test_chosen_events_are_as_they_are_among_all(run, monkeypatch):
    monkeypatch.setattr(reading, "TILE_EVENTS", 1000)
    plain = run[0].samples[1]
    moved = MovedSample(plain, 100, np.array([5, 1100, 1101, 5100]), np.arange(16.0).reshape(4, 4))
    rows = np.array([0, 999, 1000, 5000, plain.n_events - 1])
    for sample in (plain, moved):
        assert np.array_equal(sample.markers_at(rows), sample.read(0, plain.n_events).values[rows])
    assert plain.markers_at(rows[:0]).shape == (0, 4)


def test_a_summary_is_of_the_finite_values_on_their_scale(run):
    values = np.random.default_rng(0).lognormal(6, 1, (3, 10)).astype(np.float32)
    values[1, :3], values[2] = [np.nan, np.inf, -np.inf], np.nan
    summary = channel_summary(run[0].samples[0], values, range(3))
    for found, own in zip(summary.T, (values[0], values[1, 3:]), strict=False):
        assert found == pytest.approx([np.median(np.arcsinh(own / 150)), np.arcsinh(own / 150).var()], rel=1e-5)
    assert np.isnan(summary[:, 2]).all()

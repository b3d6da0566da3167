import re

import numpy as np
import pandas as pd
import pytest
import yaml
from anndata import AnnData

import count_files
from count_files import FORMATS, small_counts
from fcs_files import DETECTORS, STAINS, save_data_sets, save_fcs, stained_events
from rarecells.cli.discover import sample_names
from rarecells.cli.init import copy_profile, start_project
from rarecells.errors import InputError
from rarecells.io.events import open_rows
from rarecells.options.config import Config
from rarecells.options.events import EventOptions
from rarecells.workflow.plan import make_plan

ADATA = small_counts(200, 300, rare_sizes=[5])


@pytest.fixture
def init(tmp_path, monkeypatch):
    """The plan that the workflow makes of what `init` writes."""
    monkeypatch.chdir(tmp_path)

    def run(*paths, tables=None):
        start_project(paths, tmp_path, tables)
        config = tmp_path / "config.yaml"
        return make_plan(yaml.safe_load(config.read_text()), [config], config)

    return run


@pytest.fixture
def data(tmp_path):
    (folder := tmp_path / "data").mkdir()
    return folder


def markers_of(plan):
    """Of each analysis."""
    return [list(open_rows(plan.flare_samples[name], each)[0].markers) for name, each in plan.config.flare.items()]


def test_fcs_files_give_their_samples_markers_and_transform(init, data):
    (data / "raw").mkdir()
    for seed, name in enumerate(("mouse10", "mouse2")):
        events = np.column_stack([stained_events(seed=seed), np.arange(600)])
        save_fcs(data / "raw" / f"{name}.fcs", events, [*DETECTORS, "Time"], STAINS)
    (data / "notes.txt").write_text("stained on Monday")
    plan = init(data, data / "raw/mouse2.fcs")
    assert [(row.sample, str(row.path)) for row in plan.flare_samples["cytometry"]] == [
        ("mouse2", "data/raw/mouse2.fcs"),
        ("mouse10", "data/raw/mouse10.fcs"),
    ]
    analysis = plan.config.flare["cytometry"]
    assert (markers_of(plan), analysis.transform.cofactor) == ([STAINS], 150)
    assert analysis.panel.read_text().splitlines()[::4] == ["channel\tmarker\tuse\tnote", "Time\t\tnone\tclock"]


def test_control_tubes_and_the_dye_get_their_roles(init, data):
    names = [*DETECTORS, "BV421-A"]
    events = np.column_stack([stained_events(), stained_events(seed=1)[::-1, 1]])
    save_fcs(data / "blood.fcs", events, names, [*STAINS, "Live/Dead"])
    save_fcs(data / "Tube_001.fcs", np.random.default_rng(0).normal(0, 40, (600, 4)), names)
    plan = init(data)
    assert {row.sample: row.role for row in plan.flare_samples["cytometry"]} == {
        "blood": "train",
        "Tube_001": "unstained",
    }
    assert markers_of(plan) == [STAINS]
    assert "BV421-A\tLive/Dead\tviability" in (data.parent / "panel.tsv").read_text()


def plate(path, wells, key="$WELLID"):
    """Each well has one event more than the one before it."""
    layout = {"names": DETECTORS, "labels": STAINS}
    sets = [{"values": stained_events(600 + n), "keywords": {key: well}, **layout} for n, well in enumerate(wells)]
    return save_data_sets(path, *sets)


@pytest.mark.parametrize(
    ("wells", "key", "names"),
    [
        (["A01", "A02", "B01"], "$WELLID", ["A01", "A02", "B01"]),
        (["A01", "=A/2"], "GTI$WELL", ["A01", "_A_2"]),
        (["A01", "A01", "B01"], "$WELLID", ["A01_1", "A01_2", "B01_3"]),
        (["x", "y"], "$COM", ["plate_1", "plate_2"]),
    ],
)
def test_a_plate_in_one_file_gives_a_sample_for_each_well(wells, key, names, init, data):
    rows = init(plate(data / "plate.fcs", wells, key)).flare_samples["cytometry"]
    samples = open_rows(rows, EventOptions())
    assert [(each.name, each.n_events) for each in samples] == [(name, 600 + n) for n, name in enumerate(names)]


def test_the_wells_of_several_plates_are_told_apart(init, data):
    plate(data / "p1.fcs", ["A01", "A02"])
    plate(data / "p2.fcs", ["A01", "A02"], "WELL ID")
    save_fcs(data / "tube.fcs", stained_events(), DETECTORS, STAINS)
    assert [(row.sample, row.data_set) for row in init(data).flare_samples["cytometry"]] == [
        ("p1_A01", 1),
        ("p1_A02", 2),
        ("p2_A01", 1),
        ("p2_A02", 2),
        ("tube", None),
    ]


def test_the_config_for_an_lmd_suits_its_raw_copy_too(init, data):
    events = np.abs(stained_events())
    displayed = {"values": events // 64, "names": ["FL1 Lin", "FL2 Lin", "FL3 Lin"], "types": ["u2"] * 3}
    raw = {"values": events, "names": ["FL1", "FL2", "FL3"], "types": ["u4"] * 3}
    plan = init(save_data_sets(data / "a.lmd", displayed, raw))
    rows, reading = plan.flare_samples["cytometry"], plan.config.flare["cytometry"].part(EventOptions)
    assert open_rows(rows, reading)[0].markers == tuple(displayed["names"])
    [sample] = open_rows(rows, reading.model_copy(update={"data_set": 2}))
    assert sample.options == open_rows(rows, EventOptions(data_set=2))[0].options


def test_each_panel_becomes_an_analysis(init, data):
    save_fcs(data / "a.fcs", stained_events(), DETECTORS, STAINS)
    save_fcs(data / "b.fcs", stained_events(), DETECTORS, ["CD19", "CD20", "CD27"])
    assert [each[0] for each in markers_of(init(data))] == ["CD3", "CD19"]


@pytest.mark.parametrize("kind", FORMATS)
def test_every_count_format_is_recognised(kind, init, data):
    path = FORMATS[kind](ADATA, data)
    config = init(path).config
    assert not config.flare
    assert config.ciara["cells"].input.resolve().is_relative_to(path)
    assert "200 cells" in (data.parent / "config.yaml").read_text()


def test_the_folders_of_a_pipeline_become_named_samples(init, data):
    for n_cells, name in enumerate(("day1", "day2"), start=199):
        (folder := data / name / "outs" / "filtered_feature_bc_matrix").mkdir(parents=True)
        count_files.cite_seq_folder(ADATA[:n_cells].copy(), folder)
    assert [row.sample for row in init(data).ciara_samples["cells"]] == ["day1", "day2"]


def test_peaks_set_the_modality(init, data):
    peaks = pd.DataFrame(index=[f"chr1:{start}-{start + 500}" for start in range(300)])
    AnnData(ADATA.X, var=peaks).write_h5ad(data / "a.h5ad")
    assert init(data).config.ciara["cells"].modality == "atac"


def test_a_table_of_events_is_told_from_counts(init, data):
    pd.DataFrame(stained_events(), columns=STAINS).to_csv(data / "a.csv", index=False)
    with pytest.raises(InputError, match="--tables events"):
        init(data)
    assert markers_of(init(data / "a.csv")) == [STAINS]


def test_awkward_text_stays_text(init, tmp_path):
    stains = ["no", "a: [b, #c", "010\nseed: 5"]
    names = ['=1+"1".fcs', "#it's.fcs"]
    files = [save_fcs(tmp_path / name, stained_events(seed=seed), DETECTORS, stains) for seed, name in enumerate(names)]
    plan = init(*files)
    rows = plan.flare_samples["cytometry"]
    assert [row.path.resolve() for row in rows] == files
    assert not re.search(r'(?m)(^|\t)"?=', (tmp_path / "cytometry.tsv").read_text())
    assert (markers_of(plan), plan.config.seed) == ([[*stains[:2], "010 seed: 5"]], 0)


def test_every_commented_option_is_valid(init, data):
    save_fcs(data / "a.fcs", stained_events(), DETECTORS, STAINS)
    AnnData(ADATA.X, ADATA.obs.assign(leiden=["a", "b"] * 100), ADATA.var).write_h5ad(data / "a.h5ad")
    init(data)
    config = Config.check(yaml.safe_load(re.sub(r"# (?=[a-z_]+: )", "", (data.parent / "config.yaml").read_text())))
    assert config.ciara["cells"].cluster_column == "leiden"
    assert config.flare["cytometry"].zoom["wanted"].signature == {"CD3": "high"}
    assert config.ciara["cells"].zoom["wanted"].signature == "pDC"


def test_a_fault_that_a_key_settles_is_noted_in_the_config(init, data):
    save_fcs(data / "a.fcs", stained_events(), DETECTORS, STAINS)
    save_fcs(data / "b.fcs", np.arcsinh(stained_events() / 150), DETECTORS, STAINS)
    assert len(init(data).flare_samples["cytometry"]) == 2
    assert "set `transform`" in (data.parent / "config.yaml").read_text()


@pytest.mark.parametrize("existing", ["config.yaml", "cytometry.tsv", "panel.tsv"])
def test_nothing_is_replaced_or_half_written(existing, init, data):
    save_fcs(data / "a.fcs", stained_events(), DETECTORS)
    (data.parent / existing).write_text("mine")
    with pytest.raises(InputError, match=f"{existing} exists already"):
        init(data)
    assert {path.name: path.read_text() for path in data.parent.iterdir() if path != data} == {existing: "mine"}


def test_an_edited_profile_is_kept(tmp_path):
    copy_profile(tmp_path)
    assert yaml.safe_load((tmp_path / "slurm/profile.yaml").read_text())["executor"] == "slurm"
    with pytest.raises(InputError, match="exists already"):
        copy_profile(tmp_path)


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.fcs", "a.fcs"), ("a.h5ad", "a.h5ad"), ("a.rds", "write10xCounts"), ("a.csv", "no rows"), ("", "holds no")],
)
def test_unusable_input_is_refused_before_anything_is_written(name, message, init, data):
    if name:
        (data / name).write_text("nonsense")
    with pytest.raises(InputError, match=message):
        init(data / name)
    assert list(data.parent.iterdir()) == [data]


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["/d/a/outs/matrix.h5", "/d/b/outs/matrix.h5"], ["a", "b"]),
        (["/d/x/1.fcs", "/d/x/2.fcs", "/d/y/1.fcs"], ["x_1", "x_2", "y_1"]),
        (["/d/a.fcs", "/d/A.fcs"], ["d_a_1", "d_A_2"]),
    ],
)
def test_sample_names_are_unique(paths, names):
    assert sample_names(paths) == names

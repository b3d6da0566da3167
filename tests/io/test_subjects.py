import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

from rarecells import flare
from rarecells.comparing.designs import sheet_design
from rarecells.errors import InputError
from rarecells.flare.design import check_design
from rarecells.flare.report.choices import replicate_notes
from rarecells.io.matrices.samples import labelled_cells
from rarecells.io.sheets.repeats import refuse_repeats
from rarecells.io.sheets.samples import design_rows, read_sheet
from rarecells.io.sheets.subjects import Subjects, is_subject_heading, replicates_of_cells
from rarecells.options.config import Config
from rarecells.options.flare import TableOptions
from rarecells.options.sheets import CytometryRow, SampleRow
from rarecells.workflow.lookups.flare import FlareLookup
from rarecells.workflow.plan import Plan, make_plan

CONTRASTS = [("b", "a")]


def design(**columns):
    """A character for each of six samples, where "." is an empty cell."""
    labels = {name: [each.strip(".") or None for each in text] for name, text in columns.items()}
    return pd.DataFrame({"condition": list("aaabbb"), **labels}, list("uvwxyz"))


def rows(**columns):
    return design_rows(design(**columns), CytometryRow)


@pytest.mark.parametrize(
    "heading",
    [
        *("mouse", "Donor", "animal_id", "Mouse ID", "Patient #", "individual", "participant", "Rat no.", "SubjectID"),
        *("PID", "USUBJID", "blood donor", "embryo", "Characteristics[individual]", "donor id:ch1", "Mouse (ear tag)"),
    ],
)
def test_a_column_headed_as_an_animal_or_a_person_is_the_subject(heading):
    assert Subjects.of_sheet(rows(**{heading: "mmM222"}), None) == Subjects(heading, list("mmm222"))


@pytest.mark.parametrize(
    "heading",
    [
        *("mouse_strain", "donor_age", "patient_sex", "# mice", "n_mice", "% mouse", "ratio", "rate", "pattern"),
        *("Mouse (M/F)", "Patient (yes/no)", "age_donor", "embryo_stage"),
    ],
)
def test_a_column_that_describes_subjects_is_none(heading):
    assert not is_subject_heading(heading)


@pytest.mark.parametrize(
    ("columns", "named", "heading"),
    [
        ({"subject": "......", "mouse": "111222"}, None, "mouse"),
        ({"subject": "123456", "mouse": "111222"}, None, "subject"),
        ({"mouse": "111222", "animal": "xxxyyy"}, None, "mouse"),
        ({"mouse": "123456", "donor": "111222", "Cage": "112233"}, "cage", "Cage"),
        ({"mouse": "11.222"}, "mouse", "mouse"),
    ],
)
def test_one_column_is_chosen(columns, named, heading):
    check_design(
        rows(**columns), TableOptions(contrasts=CONTRASTS, subject_column=named), [], needs_training=True, source=""
    )
    assert Subjects.of_sheet(rows(**columns), named).column == heading


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"mouse": "123456", "donor": "111222"}, '"mouse" and "donor"'), ({"mouse": "1..2.."}, "empty for 4")],
)
def test_doubtful_subjects_stop_only_a_comparison(columns, message):
    check_design(rows(**columns), TableOptions(), [], needs_training=True, source="sheet")
    for options, zooms in ((TableOptions(contrasts=CONTRASTS), []), (TableOptions(), ["b"])):
        with pytest.raises(InputError, match=f"{message}.*subject_column"):
            check_design(rows(**columns), options, zooms, needs_training=True, source="sheet")


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"mouse": [1, 1, 2, 2], "animal": list("xxyy")}, "1122"),
        ({"donor": ["x", "x", None, None], "pt": [0.1, 0.2, 0.3, 0.4]}, "xxcd"),
        ({"pt": [0.1, 0.2, 0.3, 0.4]}, "abcd"),
        ({"donor": list("xxyy"), "patient": list("xyxy")}, "abcd"),
    ],
)
def test_the_replicates_of_cells_follow_the_same_columns(columns, expected):
    assert "".join(replicates_of_cells(pd.DataFrame(columns), pd.Series(list("abcd")))) == expected


def test_an_unknown_subject_column_is_refused():
    with pytest.raises(InputError, match='Did you mean "cage"'):
        Subjects.of_sheet(rows(cage="111222"), "cgae")


def test_three_tubes_of_one_mouse_give_no_test():
    rng = np.random.default_rng(0)
    sizes = dict(zip("uvwxyz", [50, 52, 48, 200, 205, 195], strict=True))
    events = {name: rng.normal(4 * (np.arange(600) < size)[:, None], 0.3, (600, 2)) for name, size in sizes.items()}
    result = flare.run(events, design=design(mouse="111222"), markers=["A", "B"], contrasts=CONTRASTS)
    table = result.tables["contrasts"]
    assert table["q_value"].isna().all() and table["note"].str.contains("at least 2 biological replicates").all()
    assert list(result.tables["samples"]["subject"]) == list("111222")


@pytest.mark.parametrize(
    ("columns", "phrases"),
    [
        ({"mouse": "111222", "sex": "fffmmm"}, ['"mouse": 2 subjects in 6', "b has 1 replicate and a has 1", '"sex"']),
        ({"mouse": "123123"}, ["paired: 3 subjects", "numbered within each condition"]),
        ({"cage": "111222"}, ["each of the 6 samples counts", "unpaired", 'design: "cage"']),
    ],
)
def test_the_report_says_what_the_replicates_are(columns, phrases, tmp_path):
    design(**columns).assign(path="a").to_csv(sheet := tmp_path / "sheet.csv", index_label="sample")
    samples = sheet_design(rows := read_sheet(sheet, CytometryRow), TableOptions()).assign(n_gated=9)
    said = " ".join(replicate_notes(rows, TableOptions(contrasts=CONTRASTS), samples))
    assert [phrase for phrase in phrases if phrase not in said] == []


def test_cells_gain_the_sheets_own_columns_but_keep_their_own():
    row = SampleRow.check({"sample": "a", "path": "a", "mouse": "7", "type": "blood", "age/weeks": "9"})
    cells = labelled_cells(pd.DataFrame({"mouse": "1", "type": ["T", "B"]}, ["x", "y"]), row)
    assert cells.loc["a_y"].to_dict() == {"mouse": "7", "type": "B", "sample": "a", "age_weeks": "9"}


def test_only_a_zoom_that_compares_conditions_depends_on_the_subjects():
    zooms = {"up": {"increased_in": "b"}, "bright": {"signature": {"A": "high"}}}
    config = Config.check({"flare": {"f": {"samples": "s", "subject_column": "cage", "zoom": zooms}}})
    lookup = FlareLookup(Plan(config, {}, {"f": rows(cage="112334")}))
    assert [lookup.region_tables(SimpleNamespace(name="f", zoom=zoom)).subject_column for zoom in zooms] == [
        "cage",
        None,
    ]


@pytest.mark.parametrize("second", ["a.fcs", "day/../a.fcs", "link.fcs", "hard.fcs", "copy.fcs"])
def test_one_file_listed_twice_stops_the_run(second, tmp_path):
    (tmp_path / "day").mkdir()
    (first := tmp_path / "a.fcs").write_bytes(b"FCS3.1 events")
    (tmp_path / "link.fcs").symlink_to(first)
    (tmp_path / "hard.fcs").hardlink_to(first)
    shutil.copy(first, tmp_path / "copy.fcs")
    (sheet := tmp_path / "sheet.csv").write_text(f"sample,path,condition\none,a.fcs,x\ntwo,{second},x\n")
    for method in ("ciara", "flare"):
        with pytest.raises(InputError, match='same data twice, as the samples "one" and "two"'):
            make_plan({method: {"x": {"samples": sheet}}}, [], sheet)
    with pytest.raises(InputError, match="same data twice"):
        flare.run({"one": first, "two": tmp_path / second}, design=pd.DataFrame({"condition": "x"}, ["one", "two"]))


def test_a_folder_is_the_matrix_that_it_holds(tmp_path):
    AnnData(np.ones((2, 2))).write_h5ad(tmp_path / "a.h5ad")
    with pytest.raises(InputError, match="are one file"):
        refuse_repeats(
            [SampleRow(sample="one", path=tmp_path), SampleRow(sample="two", path=tmp_path / "a.h5ad")], "sheet"
        )


def test_wells_of_one_plate_and_files_of_one_size_are_different_samples(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(name + "x" * 20_000)
    sources = [
        CytometryRow(sample=sample, path=tmp_path / name, data_set=data_set, condition="x")
        for sample, name, data_set in (("1", "a", None), ("2", "a", 2), ("3", "b", None))
    ]
    refuse_repeats(sources, "sheet")
    with pytest.raises(InputError, match='"1" and "2"'):
        refuse_repeats(sources, "sheet", usual_data_set=2)

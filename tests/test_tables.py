import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import run_module

from engine.data.sources import read_dataset
from engine.data.splits import assign_folds
from engine.data.table import read_table
from engine.errors import UserError
from engine.imaging.geometry import Box
from engine.tirads import Findings, Size

HEADER = "id,composition,echogenicity,shape,margin,foci,size_mm"
ROW = "n1,solid,very_hypoechoic,wider_than_tall,ill_defined,macro+punctate,12.4"
CLEAN = f"{HEADER}\n{ROW}\n"


def written(folder, text):
    path = folder / "labels.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace("12.4", "12,4"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        f"Thyroid labels, 2026\n\n{HEADER}\n,,,,,,\n{ROW}\n\n",
        "ID,Composition,Echogenicity,Shape,Margins,Echogenic foci,Size (mm),Notes\n"
        'n1,Solid,Very hypoechoic,Wider-than-tall,Ill defined,"Punctate, macrocalcifications",12.4 mm,"a, b"',
    ],
)
def test_tables_as_people_save_them_read_the_same(tmp_path, text):
    (sample,) = read_table(written(tmp_path, text))
    findings = Findings("solid", "very_hypoechoic", "wider_than_tall", "ill_defined", "macro+punctate")
    assert (sample.id, sample.findings, sample.size) == ("n1", findings, Size(124))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b\n1,2", "no column named id"),
        (CLEAN.replace("solid", "soild"), "row 2: composition: 'soild' is not one of"),
        (CLEAN.replace("ill_defined", "1"), "row 2: margin: .*--numbers"),
        (CLEAN.replace("12.4", "12,4"), "row 2: it has more cells"),
        (CLEAN + ROW, "row 3: the id 'n1' is used twice"),
        (CLEAN.replace("shape", "margin"), "two columns for margin"),
        (CLEAN.replace("solid", '"solid'), "unclosed quote"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("id,trans_image,trans_box\nn1,a.png,5 5 5 40", "trans_box: the box 5 5 5 40 is empty"),
        ("id,trans_image,trans_box\nn1,,5 5 50 40", "no trans_image"),
    ],
)
def test_bad_tables_name_the_file_row_and_cause(tmp_path, text, message):
    with pytest.raises(UserError, match=f"labels.csv: .*{message}"):
        read_table(written(tmp_path, text))


@given(st.text(alphabet='id,;"\n\t\0 x1-+solid', max_size=60))
def test_any_text_is_read_or_plainly_refused(tmp_path_factory, text):
    try:
        samples = read_table(written(tmp_path_factory.getbasetemp(), "id,composition,size_mm\n" + text))
    except UserError as error:
        assert "\n" not in str(error)
    else:
        assert all(sample.id for sample in samples)


def test_score_command(tmp_path):
    rows = [
        ROW,
        "n2,solid,anechoic,wider_than_tall,smooth,none,20",
        "n3,solid,hypoechoic,wider_than_tall,smooth,none,",
        "=n4,cystic or spongiform,,,,,",
        "n5,solid,,,,,",
    ]
    result = run_module("engine.score", written(tmp_path, "\n".join([HEADER, *rows])))
    assert result.stdout.splitlines() == [
        "id,points,level,advice",
        "n1,9,TR5,fna",
        "n2,,,conflict",
        "n3,4,TR4,size_needed",
        "'=n4,0,TR1,none",
        "n5,,,",
    ]
    assert "row 6: not scored" in result.stderr


def test_score_command_fails_in_one_line(tmp_path):
    result = run_module("engine.score", written(tmp_path, CLEAN.replace("12.4", "big")))
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert "row 2: size_mm" in result.stderr


def test_ddti_oddities(tmp_path):
    def region(*points, kind="freehand"):
        return json.dumps({"points": [{"x": x, "y": y} for x, y in points], "regionType": kind})

    whole, astray = region((10, 10), (50, 12), (30, 40)), region((80, -5), (130, 20), (90, 30))
    outlines = [f"[{whole}, {astray[:40]}", f"[{region((1, 1), (60, 60), kind='arrow')}, {astray}]", "", f"[{whole}]"]
    marks = "".join(f"<mark><image>{k}</image><svg>{svg}</svg></mark>" for k, svg in enumerate(outlines, 1))
    (tmp_path / "7.xml").write_text(
        "<case><composition>dense</composition><echogenicity/><margins>ill- defined</margins>"
        f"<calcifications>microcalcification</calcifications><tirads>5</tirads>{marks}</case>"
    )
    for k in (1, 2, 3):
        Image.new("L", (100, 80)).save(tmp_path / f"7_{k}.jpg")
    dataset = read_dataset(tmp_path)
    (sample,) = dataset.samples
    assert [view.box for view in sample.views] == [Box(10, 10, 50, 40), Box(80, 0, 100, 30)]
    assert (sample.findings, sample.level) == (Findings("solid", None, None, "ill_defined", "punctate"), None)
    assert ["cut off" in dataset.notes[0], "7_4.jpg is missing" in dataset.notes[1]] == [True, True]


@given(st.lists(st.tuples(st.integers(0, 25), st.sampled_from("abc")), min_size=1, max_size=80), st.integers(0, 9))
def test_folds_keep_groups_whole_and_none_empty(samples, seed):
    groups = np.array([group for group, _ in samples])
    folds = assign_folds([[label] for _, label in samples], groups, 5, seed)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    assert len(set(folds)) == min(5, len(set(groups)))


def test_folds_spread_a_rare_label_and_follow_the_seed():
    labels = [["rare"]] * 5 + [["common"]] * 45
    first, again, other = (assign_folds(labels, np.arange(50), 5, seed).tolist() for seed in (1, 1, 2))
    assert sorted(first[:5]) == [0, 1, 2, 3, 4]
    assert first == again != other

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook
from PIL import Image
from support import run_module

from engine.data.layout import Layout, read_layout
from engine.data.sources import read_dataset
from engine.data.table import read_table, write_table
from engine.errors import UserError
from engine.imaging.geometry import Box
from engine.tirads import Findings, Size
from engine.tirads.spelling import Numbers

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
        f"```csv\n{CLEAN}```\n",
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


def test_a_workbook_reads_like_text(tmp_path):
    book = Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Labels")
    for row in (["Thyroid labels"], [], [None, *HEADER.split(",")], [None, *ROW.split(",")[:-1], 12.4], [None, 7, 2]):
        sheet.append(row)
    book.save(tmp_path / "labels.xlsx")
    first, second = read_table(tmp_path / "labels.xlsx", Layout(numbers=Numbers.CODES))
    (expected,) = read_table(written(tmp_path, CLEAN))
    assert (first.findings, first.size) == (expected.findings, expected.size)
    assert (second.id, second.findings) == ("7", Findings("solid"))
    book.copy_worksheet(sheet)
    book.save(tmp_path / "twice.xlsx")
    (tmp_path / "cut.xlsx").write_bytes((tmp_path / "labels.xlsx").read_bytes()[:900])
    for name, cause in (("twice.xlsx", "more than one sheet"), ("cut.xlsx", "damaged")):
        with pytest.raises(UserError, match=cause):
            read_table(tmp_path / name)


def test_a_hospitals_own_headings_and_words(tmp_path):
    table = written(
        tmp_path, "ID;No;Bild;l;t;r;b;Form;Rand;Kalk 1;Kalk 2\n88;1;a.png;1;2;30;40;J;1;PEF;Makro\n88;2;;;;;;n;0;;"
    )
    (tmp_path / "map.toml").write_text(
        'numbers = "codes"\n[columns]\nid = ["ID", "No"]\npatient = "ID"\ntrans_box = ["l", "t", "r", "b"]\n'
        'shape = "Form"\nmargin = "Rand"\nfoci = ["Kalk 1", "Kalk 2"]\n'
        '[values.shape]\nj = "taller"\nn = "wider"\n[values.foci]\nmakro = "macro"\n"" = "none"\n'
    )
    first, second = read_table(table, read_layout(tmp_path / "map.toml", ["trans_image=Bild"]))
    assert (first.id, first.patient, first.views[0].box) == ("88-1", "88", Box(1, 2, 30, 40))
    assert first.findings == Findings(None, None, "taller_than_wide", "ill_defined", "macro+punctate")
    assert second.findings == Findings(None, None, "wider_than_tall", "smooth", "none")
    for pair, cause in (("margin=Border", "no columns named 'Border'"), ("edge=Rand", "not one of our columns")):
        with pytest.raises(UserError, match=cause):
            read_table(table, read_layout(None, [pair]))


@pytest.fixture
def annotated(tmp_path):
    Image.new("L", (100, 80)).save(tmp_path / "a.png")
    mask = np.zeros((80, 100), np.uint8)
    mask[20:50, 10:60] = mask[70, 90] = 1
    Image.fromarray(mask).save(tmp_path / "mask.png")
    Image.fromarray(mask[:40]).save(tmp_path / "small.png")
    corners = "<xmin>11</xmin><ymin>21</ymin><xmax>60</xmax><ymax>50</ymax>"
    (tmp_path / "voc.xml").write_text(f"<annotation><object><bndbox>{corners}</bndbox></object></annotation>")
    shapes = [
        {"shape_type": "circle", "points": [[80, 60], [83, 64]]},
        {"shape_type": "point", "points": [[1, 1]]},
        {"shape_type": "rectangle", "points": [[60.2, 50], [10, 19.8]]},
    ]
    (tmp_path / "labelme.json").write_text(json.dumps({"shapes": shapes, "imageWidth": 100, "imageHeight": 80}))
    return lambda cell: read_table(written(tmp_path, f"id,trans_image,trans_box\nn1,a.png,{cell}"))[0].views[0].box


def test_boxes_from_annotation_files(annotated):
    assert {annotated(cell) for cell in ("mask.png", "voc.xml", "labelme.json#2")} == {Box(10, 20, 60, 50)}
    assert annotated("labelme.json#1") == Box(75, 55, 85, 65)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("labelme.json", "marks 2 nodules"),
        ("small.png", "100 x 40"),
        ("a.png", "no nodule"),
        ("gone.xml", "No such file"),
    ],
)
def test_doubtful_annotations_are_refused(annotated, cell, cause):
    with pytest.raises(UserError, match=f"row 2: trans_box: .*{cause}"):
        annotated(cell)


def test_check_reports_everything_at_once(phantoms, tmp_path):
    first, second = (sample.views[0] for sample in phantoms[:2])
    rows = [
        "id,trans_image,trans_box,composition,echogenicity,level",
        f"a,{first.image},{first.box},cystic,,TR4",
        f"b,{first.image},{first.box},solid,,",
        f"c,{second.image},{second.box},solid,anechoic,",
        f"d,{second.image},1 2 3,soild,,",
        "e,gone.png,1 1 20 20,solid,,",
    ]
    result = run_module("engine.dataset", "check", "--data", written(tmp_path, "\n".join(rows)))
    report = json.loads(result.stdout)
    assert [line.split(": ")[1] for line in report["bad_rows"]] == ["row 5", "row 5", "row 6"]
    assert [report[key][0].split(": ")[1] for key in ("rule_conflicts", "level_disagreements")] == ["row 4", "row 2"]
    assert (report["duplicates"], report["class_counts"]["composition"]) == ([["a", "b"]], {"solid": 3, "cystic": 1})
    assert result.returncode == 1


def test_convert_keeps_every_label_and_defuses_formulas(phantoms, tmp_path):
    write_table(tmp_path / "in.csv", [replace(phantoms[0], id="=1+1")])
    run_module("engine.dataset", "convert", "--data", tmp_path / "in.csv", "--out", tmp_path / "deeper/out.csv")
    (sample,) = read_table(tmp_path / "deeper/out.csv")
    assert (sample.id, sample.labels, sample.size) == ("=1+1", phantoms[0].labels, phantoms[0].size)
    assert sample.views[0].image.samefile(phantoms[0].views[0].image)
    assert "\n'=1+1," in (tmp_path / "deeper/out.csv").read_text()

"""Tables with their own headings, units and box conventions, and the preview that shows what was assumed."""

from collections import Counter
from dataclasses import replace

import pytest
from openpyxl import Workbook
from PIL import Image

from engine.data.layout import BoxFormat, Layout, Unit, read_layout
from engine.data.preview import Question
from engine.data.sources import preview, read_dataset
from engine.data.table import read_table, write_table
from engine.errors import Problems
from engine.imaging.geometry import Box
from engine.tirads import Findings, Size, score
from engine.tirads.spelling import Numbers


@pytest.fixture
def look(tmp_path):
    def read(text, **layout):
        (tmp_path / "labels.csv").write_text(text, encoding="utf-8")
        return preview(tmp_path / "labels.csv", Layout(**layout))

    return read


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        ("id,Size (cm)\na,2.4", {}),
        ("id,size_cm\na,2.4", {}),
        ("id;Max diameter [cm]\na;2,4", {}),
        ("id,Größe in cm\na,2.4", {"columns": {"size_mm": ["Größe in cm"]}}),
        ("id,size\n,cm\na,2.4", {}),
        ("id,size\na,2.4 cm", {}),
        ("id,size\na,24", {}),
        ("id,size\na,2.4", {"unit": Unit.CM}),
        ("id,size_mm\na,2.4E+01", {}),
        ("id,Size (cm)\na,2.40E+00", {}),
        ("id,Size (cm)\na,1.1 x 2.4 x 0.9", {}),
        ("id,Size (cm)\na,24 mm", {}),
        ("id,Length (cm),Width (mm),Depth (cm)\na,1.1,24,0.9", {}),
    ],
)
def test_sizes_come_out_in_millimetres(look, text, layout):
    assert [sample.size for sample in look(text, **layout).dataset.samples] == [Size(240)]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("id,size\na,2.4\nb,1.1\nc,24", "names no unit"),
        ("id,Size (cm)\na,12\nb,18", "says centimetres"),
        ("id,size_mm\na,2.4\nb,1.1\nc,3", "says millimetres"),
        ("id,size_mm\n,cm\na,2.4", "has cm under it"),
    ],
)
def test_a_unit_in_doubt_is_asked_for(look, text, reason):
    found = look(text)
    assert not found.dataset.samples
    assert reason in found.questions[Question.UNIT] and "--unit cm" in found.faults[0]
    assert not look(text, unit=Unit.MM).faults


def test_mixed_units_in_one_cell_are_refused(look):
    assert "in doubt" in look("id,size_mm\na,12mm x 8 x 1.5cm").faults[0]


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        ("image,x,y,w,h\na.png,10,20,50,30", {}),
        ("filename,width,height,xmin,ymin,xmax,ymax\na.png,100,80,10,20,60,50", {}),
        ("image,x1,y1,x2,y2\na.png,10,20,60,50", {}),
        ("image,x_center,y_center,width,height\na.png,35,35,50,30", {}),
        ("image,cx,cy,w,h\na.png,0.35,0.4375,0.5,0.375", {}),
        ('image,bbox\na.png,"[10, 20, 50, 30]"', {"boxes": BoxFormat.XYWH}),
        ("image;box\na.png;10,0 20,0 60,0 50,0", {}),
        (
            "id,trans_image,X,Y,Width,Height\nn,a.png,10,20,50,30",
            {"columns": {"trans_box": ["X", "Y", "Width", "Height"]}},
        ),
    ],
)
def test_boxes_in_each_convention(look, tmp_path, text, layout):
    Image.new("L", (100, 80)).save(tmp_path / "a.png")
    assert [sample.views[0].box for sample in look(text, **layout).dataset.samples] == [Box(10, 20, 60, 50)]


@pytest.mark.parametrize(
    "text",
    [
        "id,trans_image,trans_box\na,a.png,10 20 50 30\nb,a.png,100 70 60 40",
        "image,bbox\na.png,10 20 50 30",
        "id,trans_image,trans_box\na,a.png,0.5 0.5 0.2 0.2",
    ],
)
def test_boxes_in_doubt_are_never_read_as_corners(look, text):
    found = look(text)
    assert not found.dataset.samples and "--boxes" in found.questions[Question.BOXES]


def test_totals_are_passed_over_and_a_bad_row_costs_only_itself(tmp_path):
    rows = [
        "id,composition,size_mm",
        "a,solid,12",
        'b,"solid,9',
        "c,soild,9",
        "mean,mixed,8",
        "d,cystic,7",
        "Total,5,936",
    ]
    (path := tmp_path / "labels.csv").write_text("\n".join(rows))
    samples = read_table(path, problems=(problems := Problems()))
    assert [(each.id, each.origin[-1]) for each in samples] == [("a", "2"), ("mean", "5"), ("d", "6")]
    assert [fault.split(": ")[1][:6] for fault in problems.found] == ["line 3", "row 4"]


def test_scoring_opens_no_other_file(tmp_path):
    (path := tmp_path / "labels.csv").write_text(
        "id,composition,trans_image,trans_box,outcome\na,solid,a.png,gone.png,?"
    )
    assert [sample.findings for sample in read_table(path, for_scoring=True)] == [Findings("solid")]


def test_merged_cells_belong_to_each_of_their_rows(tmp_path, look):
    book = Workbook()
    for row in (
        ["Audit"],
        ["patient", "id", "size"],
        [None, None, "cm"],
        ["P", "a", 1],
        [None, "b", 2],
        [None, "c", 3],
    ):
        book.active.append(row)
    for cells in ("A1:C1", "A2:A3", "B2:B3", "A4:A5"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    assert [(each.patient, str(each.size)) for each in read_table(tmp_path / "a.xlsx")] == [
        ("P", "10.0"),
        ("P", "20.0"),
        ("", "30.0"),
    ]
    saved_as_text = look("patient,id\nP1,P1-1\n,P1-2\n,P12-1").dataset.samples
    assert [sample.patient for sample in saved_as_text] == ["P1", "P1", ""]


def test_outcomes_from_words_ticks_pathology_and_bethesda(look):
    def outcomes(text):
        return [sample.outcome for sample in look(text).dataset.samples]

    assert outcomes("id,outcome\na,Benign\nb,Bethesda VI\nc,Bethesda 4\nd,") == ["benign", "malignant", None, None]
    assert outcomes("id,Cancer\na,0\nb,yes") == ["benign", "malignant"]
    assert outcomes("id,Bethesda,Pathology\na,2,\nb,2,papillary carcinoma\nc,3,") == ["benign", "malignant", None]
    assert look("id,outcome\na,1\nb,2").unread == {"outcome": ["1", "2"]}


def test_the_users_own_columns_pass_through(look, tmp_path):
    found = look("id,Site,size,label,Site,trans_image,trans_outline\na,=A1,large,x,2,a.png,1 1 30 2.5 9 40")
    assert found.ignored == ["Site", "size", "label", "Site"]
    (sample,) = found.dataset.samples
    assert sample.extra == {"Site": "=A1", "size": "large", "label": "x", "Site (2)": "2"}
    write_table(tmp_path / "again.csv", [sample])
    (again,) = read_table(tmp_path / "again.csv")
    assert replace(again, origin=sample.origin) == sample and ",'=A1," in (tmp_path / "again.csv").read_text()
    assert again.views[0].outline == ((1, 1), (30, 2.5), (9, 40))


def test_a_column_of_yes_and_no_is_not_taken_for_a_kind_of_focus(look):
    assert look("id,Calcification\na,1\nb,0", numbers=Numbers.POINTS).ignored == ["Calcification"]


def test_a_preview_keeps_the_headings_of_a_table_that_it_cannot_read(look):
    found = look("Nr,Rand\n1,glatt")
    assert (found.headings, found.first_rows) == (["Nr", "Rand"], [["1", "glatt"]])
    assert "no column named id" in found.faults[0]
    columns = {"id": ["Nr"], "margin": ["Rand"]}
    assert look("Nr,Rand\n1,glatt", columns=columns).unread == {"margin": ["glatt"]}
    assert not look("Nr,Rand\n1,glatt", columns=columns, values={"margin": {"glatt": "smooth"}}).faults


def test_options_and_a_map_give_one_layout(tmp_path):
    (path := tmp_path / "map.toml").write_text(
        'unit = "cm"\nboxes = "xywh"\nclasses = ["1=benign", 2]\n[columns]\nlevel = ""'
    )
    options = read_layout(None, ["level="], None, Unit.CM, BoxFormat.XYWH, ["1=Benign", "2"])
    assert read_layout(path) == options
    assert read_layout(None, ["foci=A", "foci=B"]).columns == {"foci": ["A", "B"]}


def test_the_ordinary_tables(real_data):
    def samples(name, **layout):
        return read_dataset(real_data / "ordinary-files" / name, Layout(**layout)).samples

    assert sorted(Counter(each.patient for each in samples("05_merged_patient.xlsx")).values()) == [2] * 12
    assert samples("size_in_cm.csv", columns={"size_mm": ["Size (cm)"]})[0].size == Size(240)
    assert [score(each.findings).points for each in samples("18b_cde_words.csv")] == [5, 4]
    assert samples("03_rotated.csv")[0].views[0].box == Box(105, 57, 155, 123)
    for name, chosen in (("04a", "#e63c32"), ("04b", "2"), ("08c", ""), ("15a", ""), ("x5", "")):
        (sample,) = samples(f"{name}.csv", classes={chosen: "nodule"} if chosen else {})
        assert sample.views[0].box == Box(100, 70, 160, 110)
    for name, cause in (("04a", "--class"), ("04b", "--class"), ("10a", "encoding")):
        assert cause in preview(real_data / f"ordinary-files/{name}.csv").faults[0]


def test_published_labels_import_with_one_answer_at_most(real_data):
    found = preview(real_data / "acr-labels/nodules.csv")
    assert (found.faults, found.unit) == ([], Unit.MM)
    assert Counter(sample.outcome for sample in found.dataset.samples) == {"benign": 1276, "malignant": 152}
    first = found.dataset.samples[0]
    assert (first.findings.foci, first.size, score(first.findings).points) == ("macro+peripheral", Size(140), 7)
    for number in range(9):
        path = real_data / f"acr-labels/reader-{number}.csv"
        assert set(preview(path).questions) == {Question.NUMBERS}
        samples = read_dataset(path, Layout(numbers=Numbers.POINTS)).samples
        assert (len(samples), samples[0].size, samples[0].outcome) == (99, Size(120), "malignant")
        scored = [each for each in samples if each.findings.composition != "cystic_or_spongiform"]
        assert [score(each.findings).points for each in scored] == [int(each.extra["TIRADS points"]) for each in scored]

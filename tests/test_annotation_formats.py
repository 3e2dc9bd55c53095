"""Masks, COCO, YOLO, CVAT, VOC and labelme: in a table's cell, as whole folders, and exported."""

import io
import json
from dataclasses import replace

import nibabel
import nrrd
import numpy as np
import pytest
from PIL import Image, ImageFilter
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO
from support import run_module

from engine.data.formats.export import ExportFormat, export_dataset
from engine.data.layout import Layout
from engine.data.outcome import Outcome
from engine.data.preview import Question
from engine.data.sample import Dataset, Sample, View
from engine.data.sources import is_annotated, preview, read_dataset
from engine.data.table import write_table
from engine.errors import UserError
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Box
from engine.imaging.masks import fill, trace

BOX, GLAND = Box(30, 20, 70, 50), Box(10, 10, 90, 70)
ROWS, COLS = np.ogrid[:80, :100]
NODULE = ((COLS - 49.5) / 20) ** 2 + ((ROWS - 34.5) / 15) ** 2 <= 1
CLASSES = NODULE.astype(np.uint8)
CLASSES[GLAND.slices] += 1
COLOURS = np.array([(0, 0, 0), (40, 160, 90), (230, 60, 50)], np.uint8)
YOLO_BOX = "0 0.5 0.4375 0.4 0.375"


def put(path, content=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str | dict):
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    else:
        Image.fromarray(np.full((80, 100), 90, np.uint8) if content is None else content).save(path)
    return path


def through_jpeg(pixels, quality=75):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(buffer))


def voc(*objects, width=100):
    tags = (
        "<object><name>{}</name><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"
    )
    marks = "".join(tags.format(name, box.x0 + 1, box.y0 + 1, box.x1, box.y1) for name, box in objects)
    return f"<annotation><size><width>{width}</width><height>80</height></size>{marks}</annotation>"


def coco(*annotations, names=("nodule",)):
    images = [{"id": 7, "file_name": "a.png", "width": 100, "height": 80}]
    categories = [{"id": number, "name": name} for number, name in enumerate(names)]
    marks = [{"image_id": 7, "category_id": 0} | each for each in annotations]
    return {"images": images, "categories": categories, "annotations": marks}


def boxes(dataset):
    return {sample.id: sample.views[0].box for sample in dataset.samples}


@pytest.fixture
def cite(tmp_path):
    put(tmp_path / "a.png")

    def view(name, *classes):
        table = put(tmp_path / "table.csv", f"id,trans_image,trans_box\nn1,a.png,{name}")
        return read_dataset(table, Layout(classes=dict.fromkeys(classes, "nodule"))).samples[0].views[0]

    return view


def test_one_class_however_it_was_saved(tmp_path, cite):
    white = NODULE * np.uint8(255)
    put(tmp_path / "bits.bmp", NODULE)
    put(tmp_path / "deep.tif", NODULE * np.uint16(1000))
    put(tmp_path / "lossy.jpg", white)
    put(tmp_path / "resaved.png", through_jpeg(white))
    put(tmp_path / "red.png", through_jpeg(COLOURS[2 * NODULE]))
    put(tmp_path / "soft.png", np.asarray(Image.fromarray(white).filter(ImageFilter.GaussianBlur(1.5))))
    put(tmp_path / "clear.png", np.dstack([0 * white] * 3 + [white]))
    nibabel.save(nibabel.Nifti1Image(white.T[..., None], np.diag([-1, -1, 1, 1])), tmp_path / "itk.nii.gz")
    nibabel.save(nibabel.Nifti1Image(white[::-1].T, np.diag([-1, 1, 1, 1])), tmp_path / "flipped.nii")
    nibabel.save(nibabel.Nifti1Image(white, np.eye(4)), tmp_path / "script.nii")
    nrrd.write(str(tmp_path / "script.nrrd"), white)
    for name in [path.name for path in tmp_path.iterdir() if path.name != "a.png"]:
        view = cite(name)
        assert view.box.iou(BOX) > 0.9 and (fill(view.outline, 80, 100) != NODULE).sum() < 40, name


def test_several_classes_need_a_choice_and_stay_apart(tmp_path, cite):
    indexed = Image.fromarray(CLASSES)
    indexed.putpalette(COLOURS.tobytes())
    indexed.save(tmp_path / "palette.png")
    put(tmp_path / "colours.png", COLOURS[CLASSES])
    put(tmp_path / "colours.jpg", COLOURS[CLASSES])
    put(tmp_path / "greys.png", through_jpeg(np.uint8([0, 128, 255])[CLASSES]))
    nibabel.save(nibabel.Nifti1Image(CLASSES.T, np.diag([-1, -1, 1, 1])), tmp_path / "classes.nii")
    choices = {"palette.png": "2", "colours.png": "#E63C32", "colours.jpg": "230,60,50", "greys.png": "255"}
    for name, chosen in (choices | {"classes.nii": "2"}).items():
        for cell in (name, f"{name}#1"):
            with pytest.raises(UserError, match="say which is the nodule with --class"):
                cite(cell)
        assert cite(name, chosen).box.iou(BOX) > 0.9, name
    names = {
        "Segment0_Name": "Thyroid",
        "Segment0_LabelValue": "1",
        "Segment1_Name": "Nodule",
        "Segment1_LabelValue": "2",
    }
    nrrd.write(str(tmp_path / "slicer.seg.nrrd"), CLASSES.T[..., None], names | {"space directions": np.eye(3)})
    assert cite("slicer.seg.nrrd").box == BOX


def test_what_is_not_a_mask_or_could_be_misread_is_refused(tmp_path, cite):
    put(tmp_path / "scan.png", np.random.default_rng(0).integers(0, 255, (80, 100), np.uint8))
    put(tmp_path / "inverted.png", ~NODULE)
    for name in ("scan.png", "inverted.png"):
        with pytest.raises(UserError, match="not a mask"):
            cite(name)
    put(tmp_path / "a.png", np.zeros((80, 80), np.uint8))
    nibabel.save(nibabel.Nifti1Image(CLASSES[:, :80], np.eye(4)), tmp_path / "square.nii")
    with pytest.raises(UserError, match="rows may be columns"):
        cite("square.nii")


def test_a_mask_of_a_loop_says_which_frame(tmp_path, cite):
    Image.new("L", (100, 80)).save(
        tmp_path / "a.png", "TIFF", save_all=True, append_images=[Image.new("L", (100, 80))] * 2
    )
    slices = np.dstack([0 * NODULE.T, 0 * NODULE.T, NODULE.T]).astype(np.uint8)
    nibabel.save(nibabel.Nifti1Image(slices, np.diag([-1, -1, 1, 1])), tmp_path / "loop.nii")
    assert (cite("loop.nii").frame, cite("loop.nii").box) == (2, BOX)


def test_every_kind_of_shape(tmp_path, cite):
    polygon = [number for point in trace(NODULE) for number in point]
    packed = coco_masks.encode(np.asfortranarray(NODULE, np.uint8))
    flat = NODULE[BOX.slices].ravel()
    runs = np.diff([0, *np.flatnonzero(np.diff(flat)) + 1, flat.size])
    cvat = '<annotations><image name="x/a.png" width="100" height="80">{}</image></annotations>'.format
    outlined = {
        "polygon.json": coco({"segmentation": [polygon], "bbox": [30, 20, 40, 30]}),
        "runs.json": coco({"segmentation": {"size": [80, 100], "counts": packed["counts"].decode()}}),
        "polygon.txt": "0 " + " ".join(f"{x / 100} {y / 80}" for x, y in trace(NODULE)),
        "polygon.xml": cvat('<polygon points="{}"/>'.format(";".join(f"{x},{y}" for x, y in trace(NODULE)))),
        "ellipse.xml": cvat('<ellipse label="n" cx="50" cy="35" rx="15" ry="20" rotation="90"/>'),
        "runs.xml": cvat(f'<mask rle="{", ".join(map(str, runs))}" left="30" top="20" width="40" height="30"/>'),
    }
    boxed = {
        "box.json": coco(
            {"bbox": [30, 20, 40, 30]}, {"bbox": [1, 1, 90, 70], "category_id": 1}, names=("Nodule", "Gland")
        ),
        "box.txt": YOLO_BOX,
        "box.xml": cvat('<box label="n" xtl="35" ytl="15" xbr="65" ybr="55" rotation="90"/><points points="1,1"/>'),
    }
    for name, content in (outlined | boxed).items():
        view = cite(put(tmp_path / name, content).name)
        assert view.box == BOX, name
        assert (fill(view.outline, 80, 100) != NODULE).sum() < 10 if name in outlined else not view.outline


@pytest.mark.parametrize(
    ("image", "annotation", "content"),
    [
        ("images/a.png", "masks/a.png", NODULE),
        ("a.png", "a_mask.png", NODULE),
        ("train/img/img_a.bmp", "train/GT/mask_a.png", NODULE),
        ("images/train/a.jpg", "labels/train/a.txt", YOLO_BOX),
        ("obj_train_data/a.png", "obj_train_data/a.txt", YOLO_BOX),
        ("a.png", "a.xml", voc(("x", BOX))),
        ("1.png", "1.xml", voc(("x", BOX))),
        ("train2017/a.png", "annotations/instances_train2017.json", coco({"bbox": [30, 20, 40, 30]})),
        ("labels/a.png", "labels/a.json", {"shapes": [{"points": [BOX[:2], BOX[2:]], "shape_type": "rectangle"}]}),
    ],
)
def test_usual_folder_layouts(tmp_path, image, annotation, content):
    put(tmp_path / image), put((tmp_path / image).with_suffix(".txt"), "1. A solid nodule.")
    assert not is_annotated(tmp_path)
    put(tmp_path / annotation, content)
    assert is_annotated(tmp_path)
    assert list(boxes(read_dataset(tmp_path)).values()) == [BOX]


def test_cvat_attributes_are_labels_and_tracks_give_their_key_frames(tmp_path):
    corners = 'xtl="30" ytl="20" xbr="70" ybr="50"'
    labels = '<attribute name="Composition">Solid</attribute><attribute name="seen by">Ann</attribute>'
    track = "".join(
        f'<box frame="{n}" keyframe="{n % 2}" outside="{n // 3}" {corners}>{labels}</box>' for n in range(4)
    )
    path = put(
        tmp_path / "annotations.xml", f'<annotations><track label="Malignant nodule">{track}</track></annotations>'
    )
    put(tmp_path / "images/frame_000001.PNG")
    (sample,) = read_dataset(path).samples
    assert (sample.findings.composition, sample.outcome, sample.extra) == ("solid", "malignant", {"seen by": "Ann"})


def test_the_class_is_chosen_for_the_whole_folder(tmp_path):
    for name, mask in (("a", CLASSES), ("b", CLASSES.clip(0, 1))):
        put(tmp_path / f"images/{name}.png"), put(tmp_path / f"masks/{name}.png", mask)
    put(tmp_path / "images/c.png")
    found = preview(tmp_path)
    assert (found.dataset.samples, set(found.questions), found.classes) == ([], {Question.CLASSES}, {"1": 2, "2": 1})
    dataset = read_dataset(tmp_path, Layout(classes={"2": "nodule"}))
    assert boxes(dataset) == {"a": BOX, "b": None, "c": None}
    assert [sample.views[0].no_nodule for sample in dataset.samples] == [False, True, False]
    assert Question.CLASSES in preview(tmp_path, Layout(classes={"3": "nodule"})).questions


def test_masks_of_glands_are_not_nodules(tmp_path):
    put(tmp_path / "thyroid-image/a.png"), put(tmp_path / "thyroid-mask/a.png", CLASSES > 0)
    assert Question.CLASSES in preview(tmp_path).questions
    put(tmp_path / "nodule-mask/a.png", NODULE)
    assert boxes(read_dataset(tmp_path)) == {"a": BOX}


def test_tn5000_as_released(tmp_path):
    root = tmp_path / "TN5000_forReview"
    files = [voc((0, BOX)), voc((1, BOX)), voc((1, BOX), width=718), voc((1, Box(50, 20, 40, 50)))]
    for number, content in enumerate(files, 1):
        put(root / f"JPEGImages/{number:06}.jpg"), put(root / f"Annotations/{number:06}.xml", content)
    put(root / "ImageSets/Main/test.txt", "000002\n")
    dataset = read_dataset(tmp_path)
    assert [(each.id, each.outcome, each.extra) for each in dataset.samples] == [
        ("000001", "benign", {}),
        ("000002", "malignant", {"split": "test"}),
    ]
    assert (dataset.name, len(dataset.notes), "Zhang" in dataset.credit) == ("TN5000", 2, True)
    other = root.rename(tmp_path.parent / "numbered_classes")
    assert Question.CLASSES in preview(other).questions


def test_tn3k_as_released(tmp_path):
    two = NODULE.copy()
    two[60:75, 5:25] = True
    for part, mask, label in (("trainval", NODULE, 1), ("test", two, 1)):
        put(tmp_path / f"{part}-image/0000.jpg"), put(tmp_path / f"{part}-mask/0000.jpg", mask * np.uint8(255))
        put(tmp_path / f"label4{part}.csv", f"0000.jpg,{label}\n")
    put(tmp_path / "tn3k-trainval-fold0.json", {"train": [0], "val": []})
    assert [(each.id, each.views[0].box, each.outcome) for each in read_dataset(tmp_path).samples] == [
        ("test-image/0000#1", Box(5, 60, 25, 75), None),  # which of the two is malignant is not known
        ("test-image/0000#2", BOX, None),
        ("trainval-image/0000", BOX, "malignant"),
    ]


@pytest.fixture
def dataset(phantoms, tmp_path):
    first, second = phantoms[:2]
    shifted = tuple((x + 100, y + 100) for x, y in trace(NODULE))
    outlined = View(first.views[0].image, BOX.shifted(100, 100), outline=shifted)
    samples = [
        replace(first, outcome=Outcome.MALIGNANT, extra={"Site": "=A"}),
        second,
        Sample("beside", (outlined,), "", first.patient),
        Sample("clear", (View(put(tmp_path / "clear.png"), None, no_nodule=True),), ""),
        Sample("waiting", (View(put(tmp_path / "waiting.png"), None),), ""),
    ]
    return Dataset(samples, "ours", "a credit", "some terms")


@pytest.mark.parametrize("kind", ExportFormat)
def test_each_export_comes_back_unchanged(dataset, tmp_path, kind):
    def content(sample):
        scans = [open_scan(view.image) for view in sample.views]
        views = [(replace(view, image=None), view.outline) for view in sample.views]
        images = [(scan.decode(0).tobytes(), scan.scale.regions, scan.synthetic) for scan in scans]
        return replace(sample, views=(), origin=""), views, images

    export_dataset(dataset, tmp_path / "out", kind)
    again = read_dataset(tmp_path / "out")
    assert list(map(content, again.samples)) == list(map(content, dataset.samples))
    assert (again.credit, again.terms) == (dataset.credit, dataset.terms)


@pytest.mark.parametrize("kind", ExportFormat)
def test_the_format_alone_holds_the_outline_and_the_scale(dataset, tmp_path, kind):
    (view,) = (sample := dataset.samples[2]).views
    export_dataset(Dataset([sample], ""), tmp_path / "out", kind)
    (tmp_path / "out/nodules.csv").unlink()
    (again,) = read_dataset(tmp_path / "out").samples[0].views
    assert (again.box, again.outline) == (view.box, view.outline)
    assert open_scan(again.image).scale.measure(again.box) == pytest.approx((4, 3))
    if kind is ExportFormat.NNUNET:
        assert nibabel.load(again.image).header.get_zooms() == pytest.approx((0.1, 0.1, 999))


def test_coco_loads_in_pycocotools_and_its_edits_come_back(phantoms, tmp_path):
    write_table(table := tmp_path / "labels.csv", phantoms[:3])
    run_module("engine.dataset", "convert", "--data", table, "--format", "coco", "--out", tmp_path / "out")
    loaded = COCO(path := tmp_path / "out/annotations/instances_default.json")
    box = phantoms[0].views[0].box
    assert loaded.anns[1]["bbox"] == [box.x0, box.y0, box.width, box.height]
    assert (len(loaded.anns), loaded.imgs[1]["mm_per_px"]) == (6, pytest.approx([0.1, 0.1]))
    marks = loaded.dataset["annotations"]
    marks[0]["bbox"][0] += 3
    marks[1:4] = [{"image_id": 1, "category_id": 1, "bbox": [1, 1, 9, 9]}]
    first, third, added, *emptied = read_dataset(put(path, loaded.dataset)).samples
    assert ([view.box for view in first.views], first.findings) == ([box.shifted(3, 0)], phantoms[0].findings)
    assert (third.id, added.views[0].box, added.patient) == (phantoms[2].id, Box(1, 1, 10, 10), first.patient)
    assert [sample.views[0].no_nodule for sample in emptied] == [True] * 3


def test_a_failed_export_leaves_nothing(dataset, tmp_path):
    broken = replace(dataset.samples[0], views=(replace(dataset.samples[0].views[0], frame=3),))
    with pytest.raises(UserError, match="no frame 3"):
        export_dataset(Dataset([dataset.samples[1], broken], ""), tmp_path / "new/out", ExportFormat.COCO)
    assert not list((tmp_path / "new").iterdir())

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from support import altered_dicom, run_module

from engine.assets import starter_folder
from engine.data.sample import View
from engine.data.sources import read_dataset
from engine.evaluation.detection import Tally, measure_detection
from engine.imaging.burn_in import with_any_calipers
from engine.imaging.crop import Frame
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Box
from engine.imaging.panes import find_panes
from engine.imaging.suitability import Unsuitable
from engine.imaging.windows import MASK_SIDE, ellipse_in, filled, patches_in, shrunk
from engine.inference.finding import Finder
from engine.inference.heat import heat_maps
from engine.inference.predictor import Predictor
from engine.inference.suggestion import Proposal
from engine.training.examples.record_file import RecordFile
from engine.training.finder import examples, fitting
from engine.training.finder.contour import traced_in


def saved(pixels, path):
    Image.fromarray(pixels).save(path)
    return Frame(open_scan(path))


def scan_of(view):
    frame = Frame(open_scan(view.image))
    return frame.rgb[frame.area_box.slices]


@pytest.fixture(scope="module")
def finder(predictor):
    return Finder.of(predictor.manifest, predictor.runtime)


@pytest.mark.parametrize(("gap", "zoom"), [(0, 1), (0, 3), (14, 1)])
def test_a_split_screen_is_parted_where_its_pictures_meet(phantoms, tmp_path, gap, zoom):
    left, right = map(scan_of, phantoms[0].views)
    both = np.pad(np.hstack([left, np.zeros((len(left), gap, 3), np.uint8), right]), ((30, 30), (30, 30), (0, 0)))
    enlarged = np.asarray(Image.fromarray(both).resize((zoom * both.shape[1], zoom * both.shape[0])))
    first, second = find_panes(saved(enlarged, tmp_path / "both.png"))
    assert first.x1 == second.x0 == pytest.approx(zoom * both.shape[1] / 2, abs=4 * zoom)


def test_one_picture_is_one_pane_even_with_a_shadow(phantom_set):
    samples = [each for each in read_dataset(phantom_set).samples if "macro" in each.findings.foci]
    assert samples
    assert {len(find_panes(Frame(open_scan(view.image)))) for each in samples for view in each.views} == {1}


@pytest.mark.parametrize("spacing", [4, 9])
def test_a_dotted_caliper_line_is_not_a_seam(phantoms, tmp_path, spacing):
    pixels = scan_of(phantoms[0].views[0]).copy()
    middle = pixels.shape[1] // 2
    pixels[30:-30:spacing, middle : middle + 2] = 255
    assert len(find_panes(saved(np.pad(pixels, ((30, 30), (30, 30), (0, 0))), tmp_path / "dotted.png"))) == 1


@given(st.integers(-50, 500), st.integers(-50, 500), st.integers(40, 900), st.integers(40, 900))
def test_an_outline_comes_back_in_the_frames_pixels(x, y, width, height):
    window = (box := Box(x, y, x + width, y + height)).grown(0.3)
    chances = shrunk(filled([ellipse_in(box)], window, (4 * MASK_SIDE,) * 2)) / 255
    ((outline, chance),) = patches_in(chances, window)
    assert Box.around(outline).iou(box) > 0.92
    assert chance > 0.9


def test_detection_figures_by_hand():
    image, first, second = Box(0, 0, 300, 100), Box(10, 10, 60, 60), Box(200, 10, 250, 60)
    marks = [(box, ellipse_in(box)) for box in (first, second)]

    def tally(*guesses):
        proposals = [Proposal(box=box, score=score, outline=ellipse_in(box)) for box, score in guesses]
        return Tally.comparing(proposals, marks, image)

    # A mark counts once, and a guess that is too unsure to be shown counts only on the curve.
    tallies = [tally((first, 0.99), (first, 0.6)), tally((first, 0.98), (second, 0.97)), tally((second, 0.1))]
    figures = measure_detection(tallies, np.arange(3), outlined=True)
    assert (figures.recall.value, figures.precision.value) == (0.5, 0.75)
    assert figures.recall_at_80_precision.value == pytest.approx(4 / 6, abs=1e-3)
    assert figures.dice.value == pytest.approx((2 / 3 + 1 + 0) / 3, abs=1e-3)
    assert measure_detection([tally()], np.arange(1), outlined=True).recall.value == 0


@pytest.mark.parametrize("level", [30, 190])
def test_a_loose_box_is_traced_to_the_nodules_edge_through_calipers(level):
    random, nodule, bounds = np.random.default_rng(0), Box(52, 46, 106, 118), Box(0, 0, 160, 160)
    truth = filled([ellipse_in(nodule)], bounds, (160, 160)) > 0
    image = Image.fromarray((np.where(truth, level, 110) * random.uniform(0.8, 1.2, truth.shape)).astype(np.uint8))
    marked = np.asarray(with_any_calipers(image, nodule, 300, random))
    traced = filled([traced_in(marked, Box(40, 40, 120, 120))], bounds, (160, 160)) > 0
    assert (traced & truth).sum() / (traced | truth).sum() > 0.88


def test_a_training_windows_box_lies_on_the_nodule_and_an_empty_one_shows_none():
    record, random, empty = np.zeros(1, examples._RECORD)[0], np.random.default_rng(0), 0
    record["pane"], record["boxes"][0] = 150, (nodule := Box(200, 90, 260, 170))
    record["pane"][nodule.slices] = 0
    for _ in range(40):
        grey, boxes = examples.pane_example(record, 96, random)
        if len(boxes):
            assert np.median(grey[Box(*np.rint(96 * boxes[0]).astype(int)).grown(-0.1).slices]) < 15
        else:
            assert np.mean(grey[8:-8] < 15) < 0.01
            empty += 1
    assert 4 < empty < 20


def test_a_stopped_fit_carries_on_exactly(tmp_path, monkeypatch):
    def loss(network, records, done, random):
        if done == 0.75 and stops:
            raise stops.pop()
        return (network(torch.tensor(records["x"].copy())) - random.random()).square().mean()

    def fitted(name):
        torch.manual_seed(0)
        lessons.fit(network := torch.nn.Linear(2, 1), loss, 4, tmp_path / name)
        return network.state_dict()

    monkeypatch.setattr(fitting, "CHECKPOINT_EVERY_STEPS", 2)
    file, stops = RecordFile(tmp_path / "x", np.dtype([("x", np.float32, 2)]), 1), [KeyboardInterrupt]
    file.write(0, np.arange(8, dtype=np.float32))
    lessons = fitting.Lessons(file, np.full(4, 0.25), 0.1, 0)
    with pytest.raises(KeyboardInterrupt):
        fitted("broken")
    assert torch.load(tmp_path / "broken")["steps"] == 2
    torch.testing.assert_close(fitted("broken"), fitted("whole"), rtol=0, atol=0)


def test_a_click_and_a_box_each_give_the_nodule(finder, phantoms):
    view = phantoms[0].views[0]
    frame = Frame(open_scan(view.image))
    assert finder.at(frame, view.box.centre).box.iou(view.box) > 0.5
    outline = Box.around(finder.within(frame, view.box).outline)
    assert view.box.holds(outline)
    assert outline.iou(view.box) > 0.7
    with pytest.raises(Unsuitable, match="outside the scan"):
        finder.at(frame, (3, 3))


def test_the_command_gives_a_line_for_every_image_at_any_size(real_data, predictor, phantoms, tmp_path):
    """The starter has learned from this case, so this checks the geometry and not the skill."""
    views = next(each.views for each in read_dataset(real_data / "ddti").samples if each.id == "101")
    with Image.open(views[0].image) as image:
        image.resize((3 * image.width, 3 * image.height)).save(large := tmp_path / "large.png")
    Image.new("L", (1, 1), 200).save(blank := tmp_path / "blank.png")
    other = altered_dicom(phantoms[0].views[0].image, tmp_path / "ct.dcm", Modality="CT")
    result = run_module("engine.find", views[0].image, large, blank, other, tmp_path / "gone.png")
    small, enlarged, empty, refused, gone = map(json.loads, result.stdout.splitlines())
    for line, zoom in ((small, 1), (enlarged, 3)):
        boxes = [Box(*(edge // zoom for edge in each["box"])) for each in line["nodules"]]
        assert all(max(map(view.box.iou, boxes)) > 0.5 for view in views if view.image == views[0].image)
    assert empty == {"image": str(blank), "nodules": []}
    assert "not ultrasound" in refused["refused"]
    assert (result.returncode, "no such file" in gone["refused"]) == (1, True)


def test_text_outside_the_scan_area_changes_nothing(predictor, finder, phantom_set, tmp_path):
    view = read_dataset(phantom_set).samples[0].views[0]
    with Image.open(view.image) as image:
        ImageDraw.Draw(image).text((250, 416), "TIRADS 5", fill=255, font_size=15)
        written = saved(np.asarray(image), tmp_path / "written.png")
    assert predictor.predict([replace(view, image=tmp_path / "written.png")]) == predictor.predict([view])
    assert finder.propose(written, 0) == finder.propose(Frame(open_scan(view.image)), 0)


def test_plainly_other_organs_are_unfamiliar_and_new_thyroids_are_not(real_data, predictor):
    for name in ("aloka_ssd4000_palette16_dual", "philips_cx50_palette", "philips_epiq7c_jpeglossless_mono"):
        frame = Frame(open_scan(path := real_data / "dicom" / f"{name}.dcm"))
        assert predictor.predict([View(path, frame.area_box.grown(-0.35))]).unfamiliar
    unlabelled = [each for each in read_dataset(real_data / "ddti").samples if each.views and not each.labels]
    assert sum(predictor.predict(each.views).unfamiliar for each in unlabelled[:10]) <= 1


def test_heat_follows_the_gradient_of_the_suggested_class(phantoms):
    exact, view = Predictor(starter_folder(), runtime="exact"), phantoms[0].views[0]
    heat = next(each for each in heat_maps(exact, [view]) if each.feature == "composition")
    (encoded,) = exact.viewer.encode([view])
    stages, maps = exact.runtime.stages, torch.tensor(encoded.maps)
    weights = torch.ones(maps.shape[-2:], requires_grad=True)
    zones = (stages["encoder"].encoder.zones > 0) * weights.flatten()
    pooled = (zones / zones.sum(1, keepdim=True) @ maps.flatten(2).mT).flatten()
    vector = torch.cat([pooled, torch.tensor(encoded.vector[len(pooled) :])])
    stages["heads"](vector[None, None], torch.tensor([[[1.0, 0]]]))[2].max().logit().backward()
    assert heat.window == view.box.grown(0.2)
    assert np.corrcoef(np.ravel(heat.cells), weights.grad.relu().flatten())[0, 1] > 0.97

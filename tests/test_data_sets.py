"""Runs on several data sets at once, with any mix of labels, outcomes and boxes. All are phantoms."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from engine.assets import starter_folder
from engine.data.outcome import Outcome
from engine.data.sample import Dataset
from engine.data.sources import read_dataset
from engine.data.survey import survey_labelled
from engine.errors import UserError
from engine.imaging.crop import Frame
from engine.imaging.formats.files import open_scan
from engine.imaging.formats.raster import write_png
from engine.imaging.geometry import Box
from engine.inference.predictor import Predictor
from engine.model_folder.manifest import SEEN_BY_FINDER_FILE, Credit, read_manifest, read_seen
from engine.tirads import Findings
from engine.training.presets import PRESETS
from engine.training.processes import Processes
from engine.training.run import Sources, train
from engine.training.settings import build_recipe
from engine.training.warm_start import settings_of

CPU = Processes(torch.device("cpu"))
BRIEF = {"epochs": 1, "variants": 1, "members": 1, "folds": 2, "repeats": 1, "alignment": "none"}
BRIEF |= {"finder_steps": 0, "steadiness_nodules": 0}


def altered(view, folder, change, zoom=(1, 1)):
    frame = Frame(open_scan(view.image))
    image = Image.fromarray(change(frame))
    image = image.resize((round(image.width * zoom[0]), round(image.height * zoom[1])), Image.Resampling.BICUBIC)
    write_png(folder / view.image.name, image, synthetic=True, compress_level=1)
    box = Box(*(round(edge * by) for edge, by in zip(view.box, zoom * 2, strict=True)))
    return replace(view, image=folder / view.image.name, box=box, outline=())


def unlabelled(sample, **changes):
    return replace(sample, findings=Findings(), level=None, **changes)


@pytest.fixture(scope="module")
def singles(phantom_set):
    """Each of the 60 views as a nodule of its own."""
    return [
        replace(sample, id=f"{sample.id}-{number}", patient="", views=(view,))
        for sample in read_dataset(phantom_set).samples
        for number, view in enumerate(sample.views)
    ]


@pytest.fixture(scope="module")
def mixed(singles, tmp_path_factory):
    """A main set; a far brighter scanner whose readers never say solid; a set of outcomes; and one of boxes."""
    folder = tmp_path_factory.mktemp("mixed")
    bright = [
        replace(
            unlabelled(
                each,
                views=(
                    altered(
                        each.views[0],
                        folder,
                        lambda frame: (255 * (frame.rgb / 255) ** 0.4 * frame.area[..., None]).astype(np.uint8),
                    ),
                ),
            ),
            findings=Findings(("mixed", "spongiform")[number % 2]),
        )
        for number, each in enumerate(singles[20:34])
    ]
    main = [
        replace(each, findings=Findings(("solid", "mixed", "solid", "spongiform")[n % 4]), level=None)
        for n, each in enumerate(singles[:20])
    ]
    outcomes = [unlabelled(each, outcome=list(Outcome)[number % 2]) for number, each in enumerate(singles[34:54])]
    nothing = replace(singles[56].views[0], box=None, outline=(), no_nodule=True)
    further = [
        Dataset(bright, "bright", terms="For research."),
        Dataset(outcomes, "outcomes"),
        Dataset([*map(unlabelled, singles[54:56]), unlabelled(singles[56], views=(nothing,))], "boxes"),
    ]
    sources = Sources(
        further=further,
        healthy=[Dataset(singles[57:], "healthy")],
        credits={"bright": Credit(name="bright", labels="the other hospital's readers")},
    )
    recipe = build_recipe(PRESETS["mobilenet"], BRIEF, {"side": 64, "finder_steps": 1, "scanner_variety": 0})
    train(Dataset(main, "main"), folder / "model", recipe, sources, CPU, print)
    return folder / "model", main, bright


def test_each_scanner_is_answered_as_its_own_readers_would(mixed):
    folder, main, bright = mixed
    predictor = Predictor(folder, runtime="exact")
    theirs = [predictor.predict(each.views) for each in bright[:4]]
    assert {each.labels for each in theirs} == {"the other hospital's readers"}
    assert {predictor.predict(each.views).labels for each in main[:4]} == {""}
    composition = theirs[0].features["composition"]
    assert composition.reliability.cases == len(bright)
    assert composition.probabilities["solid"] > 0  # which those readers never taught
    assert "Agreement with the other hospital's readers" in (folder / "README.md").read_text(encoding="utf-8")


def test_a_third_scanner_with_the_same_look_gets_the_main_answers(mixed, tmp_path):
    folder, _, bright = mixed
    wider = altered(bright[0].views[0], tmp_path, lambda frame: np.pad(frame.rgb, ((0, 0), (0, 40), (0, 0))))
    assert Predictor(folder, runtime="exact").predict([wider]).labels == ""


def test_an_untested_risk_score_is_given_but_may_not_be_shown(mixed):
    folder, main, _ = mixed
    predictor = Predictor(folder, runtime="exact")
    risk = predictor.predict(main[0].views).risk
    assert (0 < risk.score < 1, risk.may_be_shown, "outcome" in predictor.manifest.classes) == (True, False, False)
    assert ([each.name for each in predictor.manifest.data.others], predictor.manifest.data.terms) == (
        ["bright", "outcomes", "boxes"],
        "For research.",
    )


def test_the_finder_learns_from_every_set_and_never_from_what_tests_it(mixed, singles):
    folder, main, _ = mixed
    seen = survey_labelled(Dataset([*main, *singles[54:]], "")).shares_group_with(
        read_seen(folder, SEEN_BY_FINDER_FILE)
    )
    roles = dict(line.split(",") for line in (folder / "splits.csv").read_text().splitlines())
    assert seen[:20].tolist() == [roles[each.id] == "train" for each in main]
    assert (seen[20:23].all(), seen[23:].any()) == (True, False)
    assert json.loads((folder / "metrics.json").read_text())["tests"][0]["nodules"] == 3


def test_a_trained_image_is_known_after_an_export_has_changed_its_pixels(mixed, singles, tmp_path):
    def exported(frame):
        pixels = frame.rgb * frame.area[..., None]
        pixels[frame.area_box.y0 + 10 : frame.area_box.y0 + 30, 100:300] = 0  # writing, blacked out
        Image.fromarray(pixels).save(tmp_path / "lossy.jpg", quality=75)
        return np.asarray(Image.open(tmp_path / "lossy.jpg"))

    folder, main, _ = mixed
    copies = [
        replace(each, views=(altered(each.views[0], tmp_path, exported, (1, 1.3)),))
        for each in (*main[:6], *singles[57:])
    ]
    originals, changed = (survey_labelled(Dataset(each, "")) for each in ([*main[:6], *singles[57:]], copies))
    seen = read_seen(folder)
    assert changed.as_seen().signatures.keys().isdisjoint(seen.signatures)
    assert changed.shares_group_with(seen).tolist() == originals.shares_group_with(seen).tolist()
    assert 0 < changed.shares_group_with(seen).sum() <= 6


def carried_on(samples, out, **settings):
    recipe = build_recipe(settings_of(read_manifest(starter_folder())[0]), BRIEF, settings)
    train(Dataset(samples, "site"), out, recipe, Sources(start=starter_folder()), CPU, print)
    old, new = (load_file(each / "weights.safetensors") for each in (starter_folder(), out))
    return {key.split(".")[0] for key in old if key not in new or not old[key].equal(new[key])}


def test_a_sites_update_keeps_the_encoder_the_risk_head_and_classes_that_it_lacks(singles, tmp_path):
    solid = [
        replace(each, findings=Findings("solid", ("isoechoic", "hypoechoic")[n % 2]), level=None)
        for n, each in enumerate(singles[:12])
    ]
    changed = carried_on(solid, tmp_path / "model", learning_rate=1e-9)
    assert changed.isdisjoint({"encoder", "finder", "risk"})
    old, new = (Predictor(each, runtime="exact") for each in (starter_folder(), tmp_path / "model"))
    assert new.manifest.classes["echogenicity"] == old.manifest.classes["echogenicity"]
    assert (new.manifest.risk, new.manifest.data.synthetic_only) == (old.manifest.risk, False)
    assert "research use only" in new.manifest.data.terms
    rows = [each.runtime.stages["heads"].ensemble.first.heads.classifiers.composition.weight for each in (old, new)]
    torch.testing.assert_close(*rows)
    with pytest.raises(UserError, match="has not seen"):
        recipe = build_recipe(settings_of(new.manifest), BRIEF)
        train(Dataset(solid, "again"), tmp_path / "again", recipe, Sources(start=tmp_path / "model"), CPU, print)


def test_boxes_alone_change_only_the_finder_and_need_a_model_to_start_from(singles, tmp_path):
    boxes = list(map(unlabelled, singles[:3]))
    assert carried_on(boxes, tmp_path / "model", finder_steps=1) == {"finder"}
    with pytest.raises(UserError, match="--start-from"):
        train(Dataset(boxes, "boxes"), tmp_path / "other", build_recipe(BRIEF), Sources(), CPU, print)

"""Time a large study through the real window, beside plain pydicom in the same run: 80 stills and four long loops."""

import io
import statistics
import tempfile
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from harness import Heartbeat, open_window, wait
from PIL import Image
from pydicom import dcmread, encaps, uid
from pydicom.pixels import pixel_array
from timing import milliseconds

from engine.data.phantom.files import write_phantoms
from engine.data.phantom.nodule import random_nodule
from stn_viewer.studies.records import ImageEntry
from stn_viewer.ui.reading.main_window import MainWindow

STILLS, FRAMES, SIZE = 80, 300, (1024, 768)
LOOPS = ("jpeg-1", "jpeg-2", "plain-1", "plain-2")


def write_study(folder: Path) -> None:
    """Synthetic, in RGB as scanners write it. Runs in its own process, to add nothing to the app's memory."""
    (sample,) = write_phantoms(folder / "seed", [random_nodule(1)])
    image = dcmread(sample.views[0].image)
    first = np.asarray(Image.fromarray(image.pixel_array).resize(SIZE).convert("RGB"))
    frames = np.stack([np.roll(first, shift, axis=1) for shift in range(FRAMES)])
    (folder / "study").mkdir()
    for number, name in enumerate([*map(str, range(STILLS)), *LOOPS]):
        image.InstanceNumber = number + 1
        image.set_pixel_data(frames if name in LOOPS else frames[number], "RGB", 8)
        image.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit if "jpeg" in name else uid.ExplicitVRLittleEndian
        if "jpeg" in name:
            image.PixelData = encaps.encapsulate([as_jpeg(frame) for frame in frames], has_bot=name == LOOPS[0])
            image.PhotometricInterpretation = "YBR_FULL_422"
        image["PixelData"].is_undefined_length = "jpeg" in name
        image.save_as(folder / "study" / name)


def as_jpeg(frame: np.typing.NDArray[np.uint8]) -> bytes:
    Image.fromarray(frame).save(buffer := io.BytesIO(), "JPEG", quality=90, subsampling="4:2:2")
    return buffer.getvalue()


def time_scrubbing(window: MainWindow, entry: ImageEntry) -> None:
    """Every frame is new, and is waited for until it has been painted."""
    slider = window.viewer.stage.cine.slider
    order = iter(np.random.default_rng(0).permutation(FRAMES).tolist())

    def scrub() -> None:
        slider.setSliderPosition(next(order))
        slider.triggerAction(slider.SliderAction.SliderMove)
        wait(lambda: window.viewer.canvas.editable and window.viewer.canvas.isVisible())
        window.viewer.canvas.repaint()

    window.viewer.show_image(entry.image_id)
    ours = statistics.mean(milliseconds(scrub) for _ in range(100))
    plain = statistics.mean(milliseconds(lambda: pixel_array(entry.path, index=next(order))) for _ in range(30))
    print(f"| Scrub {entry.name} | {1000 / ours:.0f} frames a second | {ours / plain:.1f} x decoding alone |")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with get_context("spawn").Pool(1) as pool:
            pool.apply(write_study, [folder])
        plain = milliseconds(lambda: [pixel_array(path, index=0).shape for path in (folder / "study").iterdir()])
        with open_window(folder / "home") as window:
            heartbeat = Heartbeat()
            window.studies.open_paths([folder / "study"])
            first = milliseconds(lambda: wait(lambda: window.viewer.canvas.isVisible()))
            rest = milliseconds(lambda: wait(lambda: window.viewer.filmstrip.count() == STILLS + len(LOOPS)))
            print("| What | Figure | Against stock pydicom |\n|---|---|---|")
            print(f"| First image | {first:.0f} ms | {first / plain:.2f} x decoding each file's first frame |")
            print(f"| All {STILLS + len(LOOPS)} files archived | {(first + rest) / 1000:.1f} s | |")
            print(f"| Longest stall while loading | {heartbeat.longest_stall_ms:.0f} ms | |")
            assert window.session.study
            for entry in window.session.study.images.values():
                if entry.frames > 1:
                    time_scrubbing(window, entry)
                else:
                    window.viewer.show_image(entry.image_id)
                    wait(lambda: window.viewer.canvas.editable and window.viewer.canvas.isVisible())
            print(f"| The app's peak memory, after viewing every file | {heartbeat.peak_mb:.0f} MB | |")


if __name__ == "__main__":
    main()

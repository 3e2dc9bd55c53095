"""An image-text model, asked multiple-choice questions. A research baseline: the app never uses it."""

import copy
from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers import logging as transformers_logging

from engine.data.sample import LEVEL, View
from engine.errors import UserError, first_line
from engine.imaging.crop import Frame, Preprocessing
from engine.imaging.formats.files import open_scan
from engine.tirads import DESCRIPTORS, Feature

_PREAMBLE = "This is an ultrasound image of a thyroid nodule, with its views side by side."
_LORA_TARGETS = r"(?!.*vision).*\.(q_proj|v_proj)"


def picture_of(views: Sequence[View]) -> Image.Image:
    """One image, since LLaVA takes only one."""
    frames = [Frame(open_scan(view.image), view.frame) for view in views[:2]]
    crops = [
        frame.crop(view.box or frame.area_box, Preprocessing()) for frame, view in zip(frames, views, strict=False)
    ]
    return Image.fromarray(np.hstack(crops)).convert("RGB")


def question(task: str, classes: Sequence[str]) -> str:
    names = classes if task == LEVEL else [DESCRIPTORS[Feature(task)][value].phrase for value in classes]
    options = "\n".join(f"{letter}. {name}" for letter, name in zip(ascii_uppercase, names, strict=False))
    subject = {LEVEL: "ACR TI-RADS level", Feature.FOCI: "echogenic foci"}.get(task, task)
    return f"{_PREAMBLE}\nWhich best describes its {subject}?\n{options}\nAnswer with the letter."


class VqaModel:
    def __init__(self, name: str, device: torch.device) -> None:
        transformers_logging.set_verbosity_error()
        transformers_logging.disable_progress_bar()
        dtype = torch.bfloat16 if device.type == "cuda" else torch.float32
        try:
            self._processor = AutoProcessor.from_pretrained(name)
            model, report = AutoModelForImageTextToText.from_pretrained(name, dtype=dtype, output_loading_info=True)
        except (OSError, ValueError) as error:
            raise UserError(f"the image-text model {name} could not be loaded ({first_line(error)})") from error
        if report["missing_keys"]:
            raise UserError(f"the image-text model {name} lacks weights, such as {min(report['missing_keys'])}")
        if hasattr(self._processor.image_processor, "do_image_splitting"):
            self._processor.image_processor.do_image_splitting = False  # a small crop gains nothing from tiles
        self.network: Any = model.to(device).eval()

    def add_lora(self) -> list[torch.nn.Parameter]:
        from peft import LoraConfig, get_peft_model

        self.network = get_peft_model(self.network, LoraConfig(r=8, lora_alpha=16, target_modules=_LORA_TARGETS)).eval()
        return [parameter for parameter in self.network.parameters() if parameter.requires_grad]

    def logits(self, picture: Image.Image, task: str, classes: Sequence[str]) -> Tensor:
        """Of each option's letter, as the first token of the answer."""
        inputs, letters = self._ask(picture, task, classes)
        return self.network(**inputs, logits_to_keep=1).logits[0, -1, letters].float()

    @torch.no_grad()
    def answers(self, picture: Image.Image, classes: Mapping[str, Sequence[str]]) -> dict[str, Tensor]:
        """The same logits for every task. The questions all begin with the image, which is read once."""
        asked = {task: self._ask(picture, task, values) for task, values in classes.items()}
        first = next(iter(asked.values()))[0]
        ids = [inputs["input_ids"][0].tolist() for inputs, _ in asked.values()]
        shared = next((n for n, column in enumerate(zip(*ids, strict=False)) if len(set(column)) > 1), len(ids[0]) - 1)
        opening = {
            key: each[:, :shared] if each.shape == first["input_ids"].shape else each for key, each in first.items()
        }
        cache = self.network(**opening, use_cache=True, logits_to_keep=1).past_key_values
        return {
            task: self.network(input_ids=inputs["input_ids"][:, shared:], cache=copy.deepcopy(cache))
            .logits[0, -1, letters]
            .float()
            for task, (inputs, letters) in asked.items()
        }

    def _ask(self, picture: Image.Image, task: str, classes: Sequence[str]) -> tuple[Any, list[int]]:
        text = question(task, classes)
        if self._processor.chat_template:
            turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": text}]}
            prompt = self._processor.apply_chat_template([turn], add_generation_prompt=True)
        else:  # LLaVA-Med's own form
            prompt = f"[INST] <image>\n{text} [/INST]"
        gap = "" if prompt[-1].isspace() else " "
        tokenizer = self._processor.tokenizer
        letters = [
            tokenizer(prompt + gap + letter, add_special_tokens=False).input_ids[-1]
            for letter in ascii_uppercase[: len(classes)]
        ]
        inputs = self._processor(images=[picture], text=prompt, return_tensors="pt")
        return inputs.to(self.network.device, self.network.dtype), letters

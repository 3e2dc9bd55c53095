"""Where in a view the encoder found its evidence for each suggested feature."""

from collections.abc import Sequence

import numpy as np

from engine.data.sample import View
from engine.imaging.suitability import Unsuitable
from engine.imaging.zones import zone_weights
from engine.inference.predictor import Predictor
from engine.inference.suggestion import HeatMap

_STEP = 0.05


def heat_maps(predictor: Predictor, views: Sequence[View]) -> list[HeatMap]:
    """Each cell's value is how much the suggestion's log odds rise when that cell counts for more in its zone."""
    suggestion, used = predictor.predict(views), predictor.usable(views)
    encoded, manifest = predictor.viewer.encode(used), predictor.manifest
    vectors, context = np.array([each.vector for each in encoded]), manifest.preprocessing.context
    heats = []
    for place, (view, (_, maps)) in enumerate(zip(used, encoded, strict=True)):
        if maps is None:
            raise Unsuitable("this model pools the whole crop, so it has no heat maps")
        grid = maps.shape[-1]
        zones, tokens = zone_weights(grid, context), maps.reshape(*maps.shape[:2], -1).transpose(2, 0, 1)
        pooled = vectors[place, : manifest.architecture.token_width].reshape(len(maps), len(zones), -1)
        towards = (zones.T > 0)[:, None, :, None] * (tokens[:, :, None] - pooled)
        nudged = np.repeat(vectors[None], 1 + len(tokens), axis=0)  # the first stays as it is
        nudged[1:, place, : pooled.size] += _STEP * towards.reshape(len(tokens), -1)
        probabilities = predictor.heads(nudged, used).probabilities
        for feature, suggested in suggestion.features.items():
            if suggested.source == "model":
                chances = probabilities[feature][:, manifest.classes[feature].index(suggested.descriptor)]
                odds = np.log(chances.astype(float) + 1e-9) - np.log(1 - chances.astype(float) + 1e-9)
                rise = np.maximum(odds[1:] - odds[0], 0) * zones.sum(axis=0)
                cells = (rise / max(rise.max(), 1e-12)).round(2).reshape(grid, grid).tolist()
                window = predictor.viewer.box(view).grown(context)
                heats.append(HeatMap(feature=feature, plane=view.plane, window=window, cells=cells))
    return heats

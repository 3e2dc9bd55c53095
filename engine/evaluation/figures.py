"""The paper's figures, as PNG bytes."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from engine.evaluation.metrics import Estimate, Report

Points = NDArray[np.floating]

FEWEST_POINTS = 8
_MOST_POINTS = 2000


def _panels(count: int, across: int, size: tuple[float, float] = (3.7, 3.3)) -> tuple[Figure, list[Any]]:
    across, down = min(across, count), -(-count // across)
    figure = Figure(figsize=(size[0] * across, size[1] * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, place + 1) for place in range(count)]


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=90, metadata={"Software": None})
    return buffer.getvalue()


def confusion_matrices(report: Report) -> bytes:
    figure, panels = _panels(len(report.tasks), 3)
    for axes, (task, figures) in zip(panels, report.tasks.items(), strict=True):
        counts, names = (
            np.array(figures.confusion),
            [name.replace("_or_", "/\n").replace("_", " ") for name in figures.classes],
        )
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (row, col), count in np.ndenumerate(counts):
            axes.text(col, row, f"{count:.0f}", ha="center", va="center", color="w" if shares[row, col] > 0.6 else "k")
        axes.set_xticks(range(len(names)), names, fontsize=7, rotation=35, ha="right")
        axes.set_yticks(range(len(names)), names, fontsize=7)
        axes.set(title=task, xlabel="suggested", ylabel="labelled")
    return _png(figure)


def _scatter(axes: Any, points: Points, labels: Sequence[str], marker: str = "o") -> None:
    for place, label in enumerate(sorted(set(labels))):
        chosen = points[np.array(labels) == label]
        axes.scatter(*chosen.T, s=12, c=f"C{place}", marker=marker, alpha=0.7, label=label if marker == "o" else None)
    axes.set(xticks=[], yticks=[])


def _flattened(points: Points) -> Points:
    with np.errstate(invalid="ignore"):  # identical points have no variance to share out
        return PCA(2, random_state=0).fit_transform(points)


def projections(embeddings: Points, labels: Sequence[str]) -> bytes:
    from umap import UMAP  # compiles on import

    step = -(-len(embeddings) // _MOST_POINTS)
    embeddings, labels = embeddings[::step], labels[::step]
    neighbours = min(30, (len(embeddings) - 1) // 2)
    with warnings.catch_warnings(action="ignore"):  # both remark on repeated points, which captions are
        flat = {
            "t-SNE": TSNE(perplexity=neighbours, init="random", random_state=0).fit_transform(embeddings),
            "UMAP": UMAP(n_neighbors=neighbours, init="random", random_state=0, n_jobs=1).fit_transform(embeddings),
            "PCA": _flattened(embeddings),
        }
    figure, panels = _panels(len(flat), 3)
    for axes, (name, points) in zip(panels, flat.items(), strict=True):
        _scatter(axes, points, labels)
        axes.set_title(name)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return _png(figure)


def shared_spaces(arms: Mapping[str, Mapping[str, Points]], labels: Sequence[str]) -> bytes:
    """A row for each arm: images and captions before projection, then both in the space that they share."""
    figure, panels = _panels(3 * len(arms), 3, (3.7, 2.8))
    for row, (name, arrays) in enumerate(arms.items()):
        images, texts, shared = panels[3 * row : 3 * row + 3]
        _scatter(images, _flattened(arrays["image"]), labels)
        _scatter(texts, _flattened(arrays["text"]), labels, "x")
        together = _flattened(np.concatenate([arrays["aligned_image"], arrays["aligned_text"]]))
        for half, marker in zip(np.split(together, 2), "ox", strict=True):
            _scatter(shared, half, labels, marker)
        images.set_ylabel(name)
    for axes, title in zip(
        panels, ("Images before projection", "Captions before projection", "Shared space"), strict=False
    ):
        axes.set_title(title)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return _png(figure)


def intervals(series: Mapping[str, Mapping[str, Estimate]]) -> bytes:
    """A panel for each series, with a bar and an interval for each arm."""
    rows = max(map(len, series.values()))
    figure, panels = _panels(len(series), 3, (4.6, 1.1 + 0.3 * rows))
    for axes, (title, estimates) in zip(panels, series.items(), strict=True):
        axes.barh(list(estimates), [each.value for each in estimates.values()], color="#8fb8de")
        axes.hlines(list(estimates), *np.transpose([each.interval for each in estimates.values()]), color="k")
        axes.axvline(0, color="k", linewidth=0.6)
        axes.invert_yaxis()
        axes.tick_params(labelsize=8)
        axes.set_title(title, fontsize=10)
    return _png(figure)

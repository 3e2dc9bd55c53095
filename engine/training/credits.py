"""Whose data a model learned from: each data set's name, credit and terms, and whose its labels are."""

import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from engine.data.sample import Dataset
from engine.data.survey import Survey
from engine.errors import UserError
from engine.model_folder.manifest import Credit, TrainingData
from engine.models.classes import Classes


def read_credits(file: Path | None) -> dict[str, Credit]:
    """A TOML table for each data set, named by the end of its path."""
    try:
        tables = tomllib.loads(file.read_text(encoding="utf-8-sig")) if file else {}
        return TypeAdapter(dict[str, Credit]).validate_python(tables)
    except ValidationError as error:
        problem = error.errors()[0]
        raise UserError(f"{file}: {'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None
    except ValueError as error:
        raise UserError(f"{file}: this is not valid TOML ({error})") from None


def credited(dataset: Dataset, path: Path, credits: Mapping[str, Credit]) -> Dataset:
    """It keeps its own credit and terms, unless others are given."""
    for ending, given in credits.items():
        if path.absolute().match(ending):
            return replace(
                dataset, name=given.name, credit=given.credit or dataset.credit, terms=given.terms or dataset.terms
            )
    return dataset


def credit_of(dataset: Dataset, credits: Mapping[str, Credit]) -> Credit:
    labels = next((each.labels for each in credits.values() if each.name == dataset.name), "")
    return Credit(name=dataset.name, credit=dataset.credit, terms=dataset.terms, labels=labels)


def describe_data(
    sets: Sequence[Credit],
    found: Survey,
    labels: Sequence[dict[str, str]],
    classes: Classes,
    start: TrainingData | None,
) -> TrainingData:
    """The first set is the main one, and `found` its nodules. A model keeps the terms of the one it started from."""
    data = TrainingData(
        **sets[0].model_dump(),
        started_from=start.name if start else "",
        nodules=len(found.samples),
        views=sum(len(sample.views) for sample in found.samples),
        groups=len(set(found.groups)),
        synthetic_only=found.synthetic_only and (start is None or start.synthetic_only),
        class_counts={
            task: dict(Counter(own[task] for own in labels if task in own).most_common()) for task in classes
        },
    )
    earlier = (Credit(**start.model_dump(include=set(Credit.model_fields))), *start.others) if start else ()
    return with_sets(data, [*sets[1:], *earlier])


def with_sets(data: TrainingData, sets: Sequence[Credit]) -> TrainingData:
    """Crediting these too, and under their terms."""
    others, terms = tuple(dict.fromkeys((*data.others, *sets))), data.terms
    for each in others:
        terms += "" if each.terms in terms else f" {each.terms}"
    return data.model_copy(update={"others": others, "terms": terms.strip()})

"""From answers as they are written to the indices of choices, without guessing."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .fields import Fields


def _position(written: str, among: Sequence[str], loosely: Callable[[str], str]) -> int | None:
    if written in among:
        return among.index(written)
    matches = [index for index, one in enumerate(among) if loosely(one) == loosely(written)]
    return matches[0] if len(matches) == 1 else None


def _by_label(answer: str, row: Fields) -> int | None:
    return _position(answer, row.question.labels, lambda text: text.strip("().").casefold())


def _by_text(answer: str, row: Fields) -> int | None:
    for choices in (row.written_choices, row.question.choices):
        if (index := _position(answer, choices, lambda text: text.strip().casefold())) is not None:
            return index
    return None


def _by_number(answer: str, row: Fields, start: int) -> int | None:
    numbers = [str(start + index) for index in range(len(row.question.choices))]
    return _position(answer, numbers, lambda number: number.removesuffix(".0"))


READINGS: dict[str, Callable[[str, Fields], int | None]] = {
    "label": _by_label,
    "text": _by_text,
    "from_0": lambda answer, row: _by_number(answer, row, 0),
    "from_1": lambda answer, row: _by_number(answer, row, 1),
}


def answer_indices(answered: Mapping[str, Fields], asked_for: str | None) -> Mapping[str, int | None]:
    """Read every answer in the one way that fits them all. If two ways fit and disagree, ask.

    Both `answered` and the result are keyed by place.
    """
    if all(row.answer == "-1" and "-1" not in row.question.choices for row in answered.values()):
        return {}  # Hugging Face's mark for a split whose answers are withheld
    readings = {
        way: {place: READINGS[way](row.answer, row) for place, row in answered.items()}
        for way in ([asked_for] if asked_for else READINGS)
    }
    fitting = {way: indices for way, indices in readings.items() if None not in indices.values()}
    if not fitting:
        raise ValueError(_first_misfit(answered, readings))
    if "label" in fitting and all(row.has_labels for row in answered.values()):
        return fitting["label"]  # labels that the rows themselves give leave no doubt
    fitting = {
        way: indices for way, indices in fitting.items() if _is_confirmed(answered, indices)
    } or fitting
    for place, row in answered.items():
        if len({indices[place] for indices in fitting.values()}) > 1:
            ways = " or ".join(f"answers={way!r}" for way in fitting)
            raise ValueError(
                f"{place}: The answer {row.answer!r} could mean more than one choice, and no other row "
                f"settles it. Say which with {ways}, or write the answers as letters."
            )
    return next(iter(fitting.values()))


def _first_misfit(answered: Mapping[str, Fields], readings: Mapping[str, Mapping[str, int | None]]) -> str:
    closest = min(readings, key=lambda way: list(readings[way].values()).count(None))
    place = next(place for place, index in readings[closest].items() if index is None)
    question = answered[place].question
    expected = {
        "label": f"one of the labels {', '.join(question.labels)}",
        "text": "the text of one of its choices",
        "from_0": f"a number from 0 to {len(question.choices) - 1}",
        "from_1": f"a number from 1 to {len(question.choices)}",
    }
    return (
        f"{place}: The answer {answered[place].answer!r} must be {expected[closest]}. "
        "Write every answer in one way."
    )


def _is_confirmed(answered: Mapping[str, Fields], indices: Mapping[str, int | None]) -> bool:
    """Whether a second column, of letters or texts, gives the same answers wherever it is filled."""
    return all(
        any(_can_mean(other, row, indices[place], ["label", "text"]) for other in row.other_answers.values())
        for place, row in answered.items()
        if row.other_answers
    )


def disagreeing_columns(row: Fields, index: int | None) -> list[Any]:
    """The row's further columns of answers that cannot mean the choice that was read."""
    return [
        name for name, other in row.other_answers.items() if not _can_mean(other, row, index, [*READINGS])
    ]


def _can_mean(answer: Any, row: Fields, index: int | None, ways: list[str]) -> bool:
    return any(READINGS[way](str(answer).strip(), row) == index for way in ways)

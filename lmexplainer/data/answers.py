"""From answers as they are written to the indices of choices, without guessing."""

from .fields import Fields

WAYS = ("label", "text", "from_0", "from_1")


def meanings(answer: str, row: Fields) -> dict[str, int]:
    """For each way in which `answer` can be read, the choice that it then means."""
    numbers = [str(number) for number in range(len(row.question.choices) + 1)]
    spellings = [
        ("label", answer.strip("()."), [label.strip("().") for label in row.question.labels]),
        ("text", answer, row.written_choices),
        ("text", answer, row.question.choices),
        ("from_0", answer.removesuffix(".0"), numbers[:-1]),
        ("from_1", answer.removesuffix(".0"), numbers[1:]),
    ]
    found: dict[str, int] = {}
    for way, written, names in spellings:
        if written in names:
            found.setdefault(way, names.index(written))
        elif (folded := list(map(str.casefold, map(str.strip, names)))).count(written.casefold()) == 1:
            found.setdefault(way, folded.index(written.casefold()))
    return found


def answer_indices(rows: list[Fields], asked_for: str | None) -> list[int | None]:
    """Read every answer in the one way that fits them all. If two ways fit and disagree, ask."""
    answered = [(row, meanings(row.answer, row)) for row in rows if row.answer]
    if all(row.answer == "-1" and "text" not in meant for row, meant in answered):
        return [None] * len(rows)  # Hugging Face's mark for a split whose answers are withheld

    ways = [asked_for] if asked_for else list(WAYS)
    for row, meant in answered:
        if meant.keys().isdisjoint(ways):
            choices = dict(zip(row.question.labels, row.question.choices, strict=True))
            how = f", read by {' or '.join(ways)}" if meant else ""
            raise ValueError(
                f"{row.place}: The answer {row.answer[:60]!r} is none of the choices {choices!r:.200}{how}. "
                'Give each its label, with no id beside it, or read none with columns={"answer": None}.'
            )
        ways = [way for way in ways if way in meant]

    if "label" in ways and all(row.has_labels for row, _ in answered):
        ways = ["label"]
    ways = [way for way in ways if all(_confirms(row, meant[way]) for row, meant in answered)] or ways
    for row, meant in answered:
        if len({meant[way] for way in ways}) > 1:
            options = " or ".join(f"answers={way!r}" for way in ways)
            raise ValueError(f"{row.place}: The answer {row.answer!r} is ambiguous. Say {options}.")
    indices = (meant[ways[0]] for _, meant in answered)
    return [next(indices) if row.answer else None for row in rows]


def _confirms(row: Fields, index: int) -> bool:
    """Whether a second column of answers, if there is one, names that choice by its letter or its text."""
    others = [meanings(answer, row) for answer in row.other_answers.values()]
    return not others or any(index in (other.get("label"), other.get("text")) for other in others)

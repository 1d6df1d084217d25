"""A faithfulness study as four tables. A check that a study lacks is left out."""

import pandas as pd

from .faithfulness import TOP

_LINKS = "links the question's concept to the answer"
_IN_NUMBERS = ("comprehensiveness", "sufficiency", "fall without the facts shown", "facts shown, median")


def facts_table(study: pd.DataFrame) -> pd.DataFrame:
    measures = {
        ("fall without the facts shown", "facts"): "Drop in the answer's log-odds without its facts",
        ("facts shown, median", "facts"): "Facts named for the answer, at the median",
        (
            "first fact is the strongest of all",
            "facts",
        ): "The first fact is the strongest of all that were read",
        (_LINKS, "the first fact"): "Joins the source concept to the answer: the first fact",
        (_LINKS, "attention's first path"): "The same, for the path of the top concept by attention",
        (_LINKS, "a random fact from question to answer"): "The same, for a random direct fact",
        (_LINKS, "a random fact"): "The same, for a random fact",
    }
    found = {(row["check"], row["variant"]): row for _, row in study.iterrows()}
    rows = {
        title: {"result": _figure(found[key]), "questions": found[key]["questions"]}
        for key, title in measures.items()
        if key in found
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def rankings_table(study: pd.DataFrame) -> pd.DataFrame:
    titles = {
        "comprehensiveness": f"drop with the top {TOP} deleted: higher is better",
        "sufficiency": f"drop with only the top {TOP} kept: lower is better",
        "planted fact first: all": "a planted reason ranks first",
        "planted fact first: answered right": "the same, where the answer is correct",
    }
    return _by_variant(study, titles).rename_axis("ranking")


def graph_table(study: pd.DataFrame) -> pd.DataFrame:
    return _by_variant(study, {"accuracy": "accuracy", "accuracy lost": "accuracy lost"}).rename_axis(
        "graphs"
    )


def further_table(study: pd.DataFrame) -> pd.DataFrame:
    titles = {
        "top 5 kept under random weights": "top 5 that stay under random weights: lower is better",
        "agreement with ECQA": "top 5 that people's explanations use",
    }
    return _by_variant(study, titles).rename_axis("ranking")


def _by_variant(study: pd.DataFrame, titles: dict[str, str]) -> pd.DataFrame:
    """A column for each check, and a row for each of its variants."""
    columns: dict[str, dict[str, str]] = {}
    shown = study[study["concepts"].isna() | (study["concepts"] == TOP)]
    for check, title in titles.items():
        for _, row in shown[shown["check"] == check].iterrows():
            columns.setdefault(f"{title} (n = {row['questions']:,})", {})[row["variant"]] = _figure(row)
    return pd.DataFrame(columns).fillna("")


def _figure(row: pd.Series) -> str:
    form = "{:.2f} ({:.2f} to {:.2f})" if row["check"] in _IN_NUMBERS else "{:.1%} ({:.1%} to {:.1%})"
    return form.format(row["value"], row["low"], row["high"])

"""An explanation as a picture, a page and a file."""

import subprocess
import sys
import warnings
from dataclasses import replace
from html.parser import HTMLParser
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.font_manager import findSystemFonts, fontManager

from lmexplainer import Explanation
from lmexplainer.knowledge.element_graph import ANSWER, QUESTION, ElementGraph
from lmexplainer.narrate.display import as_html
from lmexplainer.narrate.picture import AGAINST, FOR, bands, draw_explanation, drawable
from reproduction.steps import draw_element_graph

from .test_sentences import FRIEND, HOME, NEVER, STOP, told

E = told([0, 1, 1], [(0, FRIEND, 4), (1, STOP, 2), (2, NEVER, -3)])
NASTY = "<script>alert(1)</script> $\\bad{ and $5 & <b> -- \x00\x0b\x1b[0m"


def test_only_a_fact_with_a_positive_effect_is_drawn_as_support():
    drawn, _ = bands(E)
    assert [[colour for _, colour in facts] for _, facts in drawn] == [[FOR], [FOR], [AGAINST]]

    # An old file may list a fact that helps only together with others.
    old = told([0, 1, 0], [(0, HOME, 4), (0, FRIEND, -0.2)])
    old = replace(old, facts=[old.retrieved, [], []])
    assert [colour for _, colour in bands(old)[0][0][1]] == [FOR, AGAINST]


@pytest.mark.filterwarnings("ignore:No installed font")
@pytest.mark.parametrize("words", ["A toilet is WWWW wide. " * 40, "W" * 300, "厕所在公寓里面" * 30])
def test_text_of_any_length_fits_and_overlaps_nothing(words):
    e = told([0, 1, 0], [(0, words, 4)], choices=[words[:150], "rest area", "stadium"], question=words)
    figure = draw_explanation(e)
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    boxes = [box.padded(-2) for box in boxes]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * len(boxes)
    assert "…" not in "".join(text.get_text() for text in figure.axes[0].texts)


def test_users_text_stays_text(tmp_path):
    e = told([0, 1, 0], [(0, NASTY, 4)], choices=[NASTY, "<u>$a^$", "x"], question=NASTY, without=[NASTY])
    e.save(tmp_path / "e.svg")
    assert not [tag for tag in ElementTree.parse(tmp_path / "e.svg").iter() if "script" in tag.tag]
    assert "<u>$a^$" in [text.get_text() for text in draw_explanation(e).axes[0].texts]

    e.save(tmp_path / "e.html")
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda name, _: tags.append(name), texts.append
    parser.feed((tmp_path / "e.html").read_text("utf-8"))
    assert not {"script", "u"} & set(tags)
    assert "".join(texts).count(NASTY[:40]) >= 6
    assert all(text == "$" for text in texts[2:] if "$" in text)  # after the title and the style


def test_chinese_is_drawn_with_a_font_that_has_it(tmp_path):
    if not any("CJK" in path for path in findSystemFonts()):
        pytest.skip("no font with Chinese is installed")
    assert drawable("糖尿病")[0] == "糖尿病"
    with warnings.catch_warnings(action="error"):  # matplotlib warns of each glyph that it lacks
        replace(E, question="糖尿病是什么？").save(tmp_path / "e.png")


def test_a_character_that_no_font_has_is_named(monkeypatch):
    own = [font for font in fontManager.ttflist if "mpl-data" in font.fname]
    monkeypatch.setattr(fontManager, "ttflist", own)
    monkeypatch.setattr("lmexplainer.narrate.picture.findSystemFonts", list)
    with pytest.warns(UserWarning, match="No installed font has '糖'"):
        assert drawable("a 糖")[0] == "a [U+7CD6]"


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak in Linux's own way")
def test_a_hundred_choices_are_drawn_in_under_200_mb(tmp_path):
    choices = [f"room{number}" for number in range(100)]
    facts = [(index, ("toilet", "AtLocation", name), 3 - index / 50) for index, name in enumerate(choices)]
    told(np.linspace(3, 0, 100), facts, choices=choices).save(tmp_path / "e.json")
    code = """if True:
        import re, lmexplainer as lx
        def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
        e = lx.Explanation.load("{0}/e.json")
        before = peak()
        e.save("{0}/e.png"), e.save("{0}/e.html")
        print(peak() - before)"""
    command = [sys.executable, "-c", code.format(tmp_path)]
    assert float(subprocess.check_output(command, cwd=Path(__file__).parents[1])) < 200


def test_two_hundred_answers_make_a_page_of_under_2_mb(explainer, sample):
    sizes = [len(as_html(explainer.explain(q.text, q.choices)).encode()) for q in sample["dev"][:4]]
    assert 200 * max(sizes) < 2_000_000


@pytest.mark.parametrize(
    ("name", "opening"),
    [
        ("e.png", b"\x89PNG"),
        ("E.PDF", b"%PDF"),
        ("e.jpg", b"\xff\xd8"),
        ("e.htm", b"<!doctype"),
        ("e.json", b"{"),
    ],
)
def test_save_writes_what_the_ending_says(tmp_path, name, opening):
    E.save(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(opening)


@pytest.mark.parametrize("name", ["quiz.csv", "quiz"])
def test_save_refuses_an_unknown_ending_and_leaves_the_file(tmp_path, name):
    (tmp_path / name).write_text("the quiz")
    with pytest.raises(ValueError, match=r"End the name in \.json"):
        E.save(tmp_path / name)
    assert (tmp_path / name).read_text() == "the quiz"


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("released/*/explanation.json")), ids=str)
def test_a_stored_explanation_is_shown_with_its_own_texts(path):
    e = Explanation.load(path)
    assert e.why in str(e) and e.why_not in str(e)
    assert f"<b>{e.choices[e.answer]}</b> (chosen)" in e._repr_html_()
    assert set(e.choices) <= {text.get_text() for text in draw_explanation(e).axes[0].texts}


def test_links_to_one_concept_do_not_merge_in_the_picture_of_an_element_graph(sample_kg):
    types, edges = np.int8([QUESTION, QUESTION, ANSWER]), np.int32([[0, 0, 2], [1, 1, 2]])
    graph = ElementGraph(np.arange(3), types, np.zeros(3), edges, np.ones((2, 4)))
    (axes,) = draw_element_graph(sample_kg, graph).axes
    one, other = (set(pairwise(map(tuple, line.get_xydata()))) for line in axes.lines)
    assert one and one.isdisjoint(other)

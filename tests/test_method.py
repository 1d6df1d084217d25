"""A run carries its method: its settings, its encoders' revisions, and the class that reads its graphs."""

import json
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import lmexplainer as lx
from lmexplainer import storage
from lmexplainer.config import MINILM
from lmexplainer.migrations import ADDED_SETTINGS
from lmexplainer.models.gat import inputs
from lmexplainer.pretrained import latest_revision
from lmexplainer.registry import MODELS
from lmexplainer.training.record import Run
from reproduction.baselines import baseline_table

FIRST_RECORD = next(Path(__file__).parent.glob("released/fdc671c/runs/*/run.json"))


@pytest.fixture
def altered(demo_run, tmp_path):
    def altered(**changes):
        folder = shutil.copytree(demo_run.path, tmp_path / "altered")
        record = json.loads((folder / "run.json").read_text())
        for key, value in changes.items():
            record[key] = record[key] | value if isinstance(value, dict) else value
        (folder / "run.json").write_text(json.dumps(record))
        return folder

    return altered


def test_every_setting_since_the_first_release_has_its_old_value_declared():
    first = json.loads(FIRST_RECORD.read_text())["config"]
    assert vars(lx.Config()).keys() - first.keys() == ADDED_SETTINGS.keys()


def test_a_missing_setting_takes_the_old_behaviour_even_when_the_default_is_new(monkeypatch):
    before = lx.Config().identity()
    monkeypatch.setitem(ADDED_SETTINGS, "edge_counts", False)  # as if counting had been added later
    old = Run.load(FIRST_RECORD.parent).config
    assert (lx.Config().edge_counts, old.edge_counts) == (True, False)
    assert lx.Config(edge_counts=False).identity() == before
    assert lx.Config().identity() == before | {"edge_counts": True}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"method_version": 2}, "newer lmexplainer"),
        ({"config": {"gate": "strong"}}, "newer lmexplainer"),
        ({"config": {"encoding": "a newer kind"}}, "Unknown encoding"),
        ({"config": {"gat_layers": 3}}, "do not fit"),
        ({"config": {"edge_counts": False}}, "do not fit"),
        ({"config": {"model": "this.Zen"}}, r"lx\.register_reader"),
    ],
)
def test_a_run_that_would_be_misread_is_refused(altered, changes, message):
    with pytest.raises(ValueError, match=message):
        lx.Explainer.load(altered(**changes))
    assert "this" not in sys.modules


def test_a_run_records_its_encoders_revisions_and_opens_with_them(demo_run, altered, monkeypatch):
    assert demo_run.record["revisions"] == dict.fromkeys(
        ("encoder", "concept_encoder"), latest_revision(MINILM)
    )
    assert re.fullmatch("[0-9a-f]{40}", demo_run.record["revisions"]["encoder"])
    asked, load = [], inputs.load_transformer
    monkeypatch.setattr(inputs, "latest_revision", lambda name: "a newer commit")
    monkeypatch.setattr(inputs, "load_transformer", lambda *model: asked.append(model) or load(*model))
    with pytest.warns(UserWarning, match="simplemma==1.9"):
        lx.Explainer.load(altered(versions={"simplemma": "1.9"}))
    assert asked == [(MINILM, latest_revision(MINILM))]


def test_a_new_version_of_one_stage_keeps_the_others_caches(monkeypatch):
    before = {stage: storage.stage_folder(stage, "key") for stage in storage.STAGE_VERSIONS}
    monkeypatch.setitem(storage.STAGE_VERSIONS, "explanations", 99)
    assert [stage for stage in before if storage.stage_folder(stage, "key") != before[stage]] == [
        "explanations"
    ]


@pytest.mark.filterwarnings("ignore:This run ended at chance")
def test_the_reader_in_the_docs_trains_explains_and_appears_in_a_table(tiny_settings, sample, tmp_path):
    pages = "".join(page.read_text("utf-8") for page in (Path(__file__).parents[1] / "docs").glob("*.md"))
    (code,) = [code for code in re.findall(r"```python\n(.*?)```", pages, re.DOTALL) if "NodeReader" in code]
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(MODELS, "neighbours", MODELS["rn"]._replace(role="user"))  # removed again on leaving
        exec(code, {})
        config = lx.Config.from_profile("demo", **tiny_settings, model="neighbours", output_dir=tmp_path)
        run, question = lx.train(replace(config, epochs=1, batch_size=70)), sample["dev"][0]
        assert (
            lx.Explainer.load(run.path).explain(question.text, question.choices, "attention").reason_elements
        )
        assert baseline_table([run], "sample", config.encoder).index[0] == "Mean of neighbours"
    assert baseline_table([run], "sample", config.encoder).index[0] == "neighbours"
    with pytest.raises(ValueError, match="Register its class first"):
        lx.Explainer.load(run.path)


@pytest.mark.parametrize(
    ("name", "reader", "message"),
    [
        ("qagnn", lx.NodeReader, "package's own"),
        ("../x", lx.NodeReader, "lower-case"),
        ("x", dict, "NodeReader"),
    ],
)
def test_a_wrong_registration_is_refused(name, reader, message):
    with pytest.raises(ValueError, match=message):
        lx.register_reader(name, reader)

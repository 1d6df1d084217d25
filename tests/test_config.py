import pickle
import subprocess
import sys
from dataclasses import FrozenInstanceError, fields, replace
from pathlib import Path

import numpy as np
import pytest

from lmexplainer import Config
from lmexplainer.config import ROBERTA_LARGE


@pytest.mark.parametrize(
    ("profile", "settings", "message"),
    [
        ("gpu", {}, "demo, cpu, paper"),
        ("cpu", {"epoch": 3}, "epochs"),
        ("cpu", {"model": "gat"}, "lm_only"),
        ("cpu", {"dataset": "csq"}, "csqa, obqa, or give the path"),
        ("cpu", {"epochs": 0}, "at least 1"),
        ("cpu", {"epochs": 2.5}, "whole number"),
        ("cpu", {"graph_lr": float("nan")}, "at least 0"),
        ("cpu", {"open_mask": "maybe"}, "true or false"),
        ("cpu", {"gat_dim": 30}, "multiple"),
        ("cpu", {"hops": 4}, "hops must be at most 3, not 4"),
        ("cpu", {"lora_rank": True}, "whole number"),
        ("cpu", {"seed": float("inf")}, "finite"),
        ("cpu", {"encoder": 3}, "encoder must be text"),
        ("cpu", {"kg": 3}, "a name, a path or"),
        ("cpu", {"columns": "text"}, "a dict, or the JSON"),
        ("cpu", {"log_with": "excel"}, "from: tensorboard, wandb, mlflow"),
        ("cpu", {"thinned_share": 0.3}, "Unknown setting"),
    ],
)
def test_a_wrong_setting_names_the_right_ones(profile, settings, message):
    with pytest.raises(ValueError, match=message) as failure:
        Config.from_profile(profile, **settings)
    assert (failure.type, "\n" in str(failure.value)) == (ValueError, False)


def test_settings_given_as_text_get_their_type():
    config = Config.from_profile("cpu", open_mask="false", epochs="3", graph_lr="1e-3", kg=Path("a.tsv"))
    assert (config.open_mask, config.epochs, config.graph_lr, config.kg) == (False, 3, 0.001, "a.tsv")


def test_the_cpu_profile_adapts_the_large_encoder_with_lora_unless_told_otherwise():
    assert Config.from_profile("cpu").lora_rank == 0
    assert Config.from_profile("cpu", encoder=ROBERTA_LARGE).lora_rank == 8
    assert Config.from_profile("cpu", encoder=ROBERTA_LARGE, lora_rank=4).lora_rank == 4


def test_the_paper_profile_is_section_5_3():
    c = Config.from_profile("paper")
    assert (c.gat_dim, c.gat_layers, c.dropout, c.batch_size, c.hops, c.max_nodes) == (
        200,
        5,
        0.2,
        64,
        3,
        200,
    )
    assert (c.encoder, c.encoder_lr, c.graph_lr) == (ROBERTA_LARGE, 1e-5, 1e-3)
    assert (c.pair_encoding, c.edge_counts) == (True, False)
    assert (c.encoding, c.lora_rank, c.graph_loss, c.text_loss) == ("per_choice", 0, 0, 0)


def test_numpys_numbers_become_pythons_so_that_a_record_can_hold_them():
    config = Config(seed=np.int64(3), dropout=np.float64(0.5), open_mask=np.False_, graph_loss=1)
    values = config.seed, config.dropout, config.open_mask, config.graph_loss
    assert list(map(repr, values)) == ["3", "0.5", "False", "1.0"]


@pytest.mark.parametrize("profile", ["demo", "cpu", "paper"])
def test_naming_a_profile_gives_its_settings(profile):
    assert Config(profile=profile) == Config.from_profile(profile)
    assert Config(profile=profile, epochs=7) == replace(Config.from_profile(profile), epochs=7)
    assert Config(profile=profile).gat_layers == {"demo": 2, "cpu": 3, "paper": 5}[profile]


@pytest.mark.parametrize(
    "name",
    [
        ROBERTA_LARGE,
        "FacebookAI/roberta-large-mnli",
        "FacebookAI/xlm-roberta-base",
        "google-bert/bert-base-uncased",
        "distilbert/distilroberta-base",
        "openai-community/gpt2",
        "albert/albert-xxlarge-v2",
        "google-t5/t5-small",
    ],
)
@pytest.mark.parametrize("setting", ["encoder", "concept_encoder"])
def test_a_short_name_on_the_hub_is_its_full_name(setting, name):
    assert Config(**{setting: Path(name).name}) == Config.from_profile("cpu", **{setting: name})
    assert getattr(replace(Config(), **{setting: Path(name).name}), setting) == name


def test_a_local_folder_is_no_short_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("roberta-large").mkdir()
    config = Config(encoder="roberta-large")
    assert (config.encoder, config.lora_rank) == ("roberta-large", 0)
    assert config.identity()["encoder"] == "./roberta-large"


def test_a_config_is_a_frozen_dataclass_whose_settings_describe_themselves():
    config = Config(columns={"text": "q"})
    assert list(vars(config)) == [setting.name for setting in fields(Config)]
    assert {config} == {replace(config), pickle.loads(pickle.dumps(config)), Config(**vars(config))}
    assert all(len(setting.metadata["description"].splitlines()) == 1 for setting in fields(Config))
    with pytest.raises(FrozenInstanceError):
        config.epochs = 3
    with pytest.raises(ValueError, match="at least 1"):
        replace(config, epochs=0)


def test_settings_need_no_heavy_library():
    code = "import sys; from lmexplainer import Config; Config(); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "numpy", "pandas"} & set(imported)

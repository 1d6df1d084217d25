from pathlib import Path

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
    ],
)
def test_a_wrong_setting_names_the_right_ones(profile, settings, message):
    with pytest.raises(ValueError, match=message):
        Config.from_profile(profile, **settings)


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

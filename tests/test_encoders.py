"""Language models other than ours: each works, or is refused with the reason."""

import json
import os
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModel, AutoTokenizer

import lmexplainer as lx
from lmexplainer import pretrained
from lmexplainer.config import MINILM
from lmexplainer.knowledge.retrieval import Retriever
from lmexplainer.models.gat.encoder import TextEncoder
from lmexplainer.models.gat.inputs import InputBuilder
from lmexplainer.models.gat.text_batch import TextFormat

from .test_network import KINDS, QUESTIONS

SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}


@pytest.fixture
def saved(tiny_encoders, tmp_path):
    def saved(kind, **sizes):
        """A small model of that kind, whose tokenizer has no opening token."""
        tokenizer = AutoTokenizer.from_pretrained(tiny_encoders["gpt2"], bos_token=None)
        assert (tokenizer.bos_token_id, tokenizer.cls_token_id) == (None, None)
        config = AutoConfig.for_model(kind, **SIZES, **sizes, vocab_size=len(tokenizer))
        AutoModel.from_config(config).save_pretrained(tmp_path / kind)
        tokenizer.save_pretrained(tmp_path / kind)
        return str(tmp_path / kind)

    return saved


@pytest.mark.parametrize("lora_rank", [0, 2])
@pytest.mark.parametrize(
    ("kind", "sizes"),
    [
        ("qwen2", {"intermediate_size": 32, "num_key_value_heads": 1}),
        ("t5", {"d_ff": 32, "d_kv": 8, "feed_forward_proj": "gated-gelu"}),
        ("albert", {"intermediate_size": 32, "embedding_size": 8}),
    ],
)
def test_decoders_t5_and_albert_learn_with_a_sequence_for_each_choice(saved, build, kind, sizes, lora_rank):
    settings = {"encoder": saved(kind, **sizes), "encoding": "per_choice", "lora_rank": lora_rank}
    network, batch = build(model="lm_only", **settings)
    together, alone = network(batch(QUESTIONS))[1, :2], network(batch(QUESTIONS[1:2]))[0]
    torch.testing.assert_close(together, alone, atol=1e-5, rtol=1e-4)
    network.loss(batch(QUESTIONS))[0].backward()
    learning = [w.grad.abs().sum() > 0 for name, w in network.trained_weights().items() if "encoder." in name]
    assert any(learning)


def test_greaselm_refuses_an_encoder_with_one_shared_layer(saved, build):
    albert = saved("albert", intermediate_size=32, embedding_size=8)
    with pytest.raises(ValueError, match="not shared"):
        build(model="greaselm", encoder=albert, encoding="per_choice", gat_layers=1)


def test_a_model_that_reads_no_text_is_refused():
    vision = AutoModel.from_config(AutoConfig.for_model("vit", **SIZES, intermediate_size=8, image_size=16))
    with pytest.raises(ValueError, match="vit model, which gives no vector for each token"):
        TextEncoder(vision, lx.Config(encoding="per_choice"))


@pytest.mark.parametrize("kind", KINDS)
def test_pair_encoding_is_the_tokenizers_own(tiny_encoders, kind):
    config = lx.Config.from_profile("paper", encoder=tiny_encoders[kind], model="lm_only")
    tokenizer = AutoTokenizer.from_pretrained(config.encoder)
    for question in QUESTIONS:
        tokens = InputBuilder(config, None).example(question).tokens
        expected = [tokenizer(question.text, choice)["input_ids"] for choice in question.choices]
        assert [tokens.question + choice for choice in tokens.choices] == expected


def test_without_pair_encoding_one_separator_joins_question_and_choice(tiny_encoders):
    tokenizer = pretrained.load_tokenizer(tiny_encoders["roberta"])
    (tokens,) = TextFormat(tokenizer).tokenize([("What barks?", ["dog", "cat"])])
    assert tokenizer.decode(tokens.question + tokens.choices[0]) == "<s>What barks?</s> dog</s>"


@pytest.mark.parametrize("fault", ["renamed weights", "another width"])
def test_weights_that_do_not_fit_their_architecture_are_an_error(tiny_encoders, tmp_path, fault):
    folder = shutil.copytree(tiny_encoders["bert"], tmp_path / "model")
    if fault == "renamed weights":
        weights = load_file(tiny_encoders["bert"] + "/model.safetensors")
        save_file({f"my_module.{name}": w for name, w in weights.items()}, folder / "model.safetensors")
    else:
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | {"intermediate_size": 64}))
    with pytest.raises(ValueError, match="do not fit BertModel"):
        pretrained.load_transformer(str(folder))


def test_no_remote_service_is_asked_to_convert_weights(tiny_encoders, monkeypatch):
    def from_pretrained(*_, **__):
        raise OSError(f"conversion disabled: {os.environ['DISABLE_SAFETENSORS_CONVERSION']}")

    monkeypatch.setenv("DISABLE_SAFETENSORS_CONVERSION", "0")
    monkeypatch.setattr(pretrained.AutoModel, "from_pretrained", from_pretrained)
    with pytest.raises(FileNotFoundError, match=r"safetensors weights.*disabled: 1"):
        pretrained.load_transformer(tiny_encoders["bert"])
    assert os.environ["DISABLE_SAFETENSORS_CONVERSION"] == "0"


def test_the_sentence_encoder_stays_on_the_cpu_when_told_to(sample_kg, monkeypatch):
    model, moved_to = pretrained.load_transformer(MINILM), []
    monkeypatch.setattr(model, "to", lambda device: moved_to.append(device) or model)
    monkeypatch.setattr("lmexplainer.knowledge.encodings.load_transformer", lambda *_: model)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    for device in ("cpu", "auto"):
        Retriever(sample_kg, lx.Config.from_profile("demo", device=device))
    assert moved_to == ["cpu", "cuda"]

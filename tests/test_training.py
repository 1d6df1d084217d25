import csv
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from transformers import AutoConfig, AutoModel, AutoTokenizer

import lmexplainer as lx
from lmexplainer import hardware
from lmexplainer.hardware import Hardware
from lmexplainer.models.gat.inputs import InputBuilder
from lmexplainer.training.batching import epoch_plan, largest, load_steps
from lmexplainer.training.pipeline import _warn_at_chance
from lmexplainer.training.record import Run
from lmexplainer.training.seeds import summarize
from lmexplainer.training.trainer import Trainer

QUESTIONS = Path(__file__).parent / "released" / "d550f52" / "questions"  # 48, 10 and 10
pytestmark = pytest.mark.filterwarnings("ignore:This run ended at chance")


@pytest.fixture
def config(tiny_settings, tmp_path):
    return lx.Config.from_profile("demo", **tiny_settings, epochs=2, batch_size=31, output_dir=tmp_path / "a")


@pytest.fixture
def start(config, sample, sample_kg):
    def start(**settings):
        builder = InputBuilder(replace(config, **settings), sample_kg)
        torch.manual_seed(0)
        trainer = Trainer(builder.new_network(), builder.collator, builder.config)
        return trainer, builder.examples(sample["dev"])[:16]

    return start


@pytest.fixture
def quick(config):
    """A run of two steps."""
    return replace(config, dataset=QUESTIONS, epochs=1)


def script(config, folder):
    """It has no `__main__` guard, as a user's may not."""
    (folder / "script.py").write_text(f"import lmexplainer as lx; lx.train(lx.Config(**{vars(config)}))")
    return folder / "script.py"


@pytest.fixture
def paper_inputs(tiny_encoders, sample, sample_kg):
    config = lx.Config.from_profile("paper", encoder=tiny_encoders["roberta"], gat_dim=8, device="cpu")
    builder = InputBuilder(config, sample_kg)
    return builder, builder.examples(sample["dev"][:4])


def weights(run):
    return load_file(run.path / "weights.safetensors")


def predictions(run):
    with (run.path / "predictions.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_the_demo_learns_and_its_record_agrees_with_its_predictions(demo_run, sample):
    record = json.loads((demo_run.path / "run.json").read_text())
    for split in ("dev", "test"):
        predicted = {row["id"]: row["predicted"] for row in predictions(demo_run) if row["split"] == split}
        right = np.mean([predicted.pop(q.id) == q.labels[q.answer] for q in sample[split]])
        assert not predicted
        assert record["metrics"][f"{split}_accuracy"] == pytest.approx(right)
        assert record["right"][split].count("1") == round(right * len(sample[split]))
        assert right > 0.8
    assert record["curves"]["train_loss"][-1] < record["curves"]["train_loss"][0] / 2
    assert str(demo_run.path.parents[2]) not in json.dumps(record)


def test_a_finished_run_is_not_trained_twice(demo_run, monkeypatch):
    monkeypatch.delattr(Trainer, "fit")
    same = lx.Config.from_profile("demo", output_dir=demo_run.path.parents[1], micro_batch_size=2)
    assert lx.train(same) == demo_run
    with pytest.raises(AttributeError, match="fit"):
        lx.train(replace(same, seed=1))


def test_a_killed_run_resumes_to_the_same_result(config, tmp_path):
    config = replace(config, dropout=0.2, encoder_dropout=True, checkpoint_seconds=0, epochs=3)
    whole = lx.train(config)
    config = replace(config, output_dir=str(tmp_path / "b"))
    folder = tmp_path / "b" / "runs" / whole.path.name
    with subprocess.Popen([sys.executable, script(config, tmp_path)]) as process:
        while process.poll() is None and not (folder / "unfinished" / "epoch-1.safetensors").exists():
            time.sleep(0.005)
        time.sleep(0.15)
        process.kill()
    assert not (folder / "run.json").exists()
    assert (folder / "unfinished" / "checkpoint.safetensors").exists()

    steps, step = [], Trainer.step
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trainer, "step", lambda *arguments: steps.append(1) or step(*arguments))
        resumed = lx.train(config)
    assert 0 < len(steps) <= 20  # of 30
    assert (resumed.record["curves"], predictions(resumed)) == (whole.record["curves"], predictions(whole))
    torch.testing.assert_close(weights(resumed), weights(whole), rtol=0, atol=0)


def test_two_processes_make_the_same_updates_as_one(config, tmp_path, sample):
    config = replace(config, frozen_epochs=1, micro_batch_size=9)
    alone = lx.train(config)  # 280 = 9 * 31 + 1: in one batch the second process gets no question
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = f"--multi_gpu --num_processes 2 --main_process_ip 127.0.0.1 --main_process_port {port}"
    command = [sys.executable, "-m", "accelerate.commands.launch", *launch.split()]
    environment = {
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "ACCELERATE_USE_CPU": "true",
    }
    config = replace(config, output_dir=str(tmp_path / "b"))
    subprocess.run(
        [*command, script(config, tmp_path)], env=os.environ | environment, check=True, timeout=300
    )

    assert len(list((tmp_path / "b").rglob("run.json"))) == 1
    together = lx.train(config)
    assert [kind["processes"] for kind in together.record["hardware"]] == [2]
    assert [row["id"] for row in predictions(together)] == [q.id for q in sample["dev"] + sample["test"]]
    losses = [run.record["curves"]["step_loss"] for run in (together, alone)]
    np.testing.assert_allclose(*losses, atol=2e-3)
    first = [[float(row["p0"]) for row in predictions(run)] for run in (together, alone)]
    np.testing.assert_allclose(*first, atol=2e-3)


def test_micro_batches_add_up_to_the_batch(start):
    results = []
    for size in (16, 5):
        trainer, examples = start(graph_lr=1.0, encoder_lr=1.0)
        trainer.step([trainer.collator(examples[i : i + size]) for i in range(0, 16, size)], 16, 1.0)
        results.append(trainer.network.trained_weights())
    torch.testing.assert_close(*results)


def test_a_run_resumes_on_another_kind_of_processor(start, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:  # emulated bf16 is bearable at this size
        patch.setattr(hardware, "has_native_bf16", lambda device: True)
        first, examples = start(epochs=1, precision="auto", lora_rank=2)
        assert any(weight.dtype == torch.bfloat16 for weight in first.network.parameters())
        first.fit(examples, examples, tmp_path)
        in_bf16 = first.predict(examples)
    monkeypatch.setattr(hardware, "has_native_bf16", lambda device: False)
    second, _ = start(epochs=1, precision="auto", lora_rank=2)
    second.fit(examples, examples, tmp_path)
    np.testing.assert_allclose(np.concatenate(second.predict(examples)), np.concatenate(in_bf16), atol=0.02)
    third, _ = start(epochs=2, precision="auto", lora_rank=2)
    third.fit(examples, examples, tmp_path)
    assert [kind["precision"] for kind in third.progress.hardware] == ["bf16", "fp32"]
    assert third.progress.losses[:-1] == first.progress.losses


def test_bf16_is_refused_where_it_would_be_emulated(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    assert not Hardware.choose("cpu").bf16
    with pytest.warns(UserWarning, match="emulates"):
        assert not Hardware.choose("cpu", "bf16").bf16
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    assert [Hardware.choose("cpu", precision).bf16 for precision in ("auto", "fp32")] == [True, False]


def test_the_best_epoch_is_kept_and_patience_stops_the_run(start, tmp_path, monkeypatch):
    trainer, examples = start(epochs=9, patience=2, graph_lr=0.1)
    scores = iter([0.3, 0.6, 0.5, 0.6])
    monkeypatch.setattr("lmexplainer.training.trainer.accuracy", lambda *_: next(scores))
    assert trainer.fit(examples, examples, tmp_path).name == "epoch-2.safetensors"
    assert len(trainer.progress.dev_accuracies) == 4
    assert trainer.predict(examples) == trainer.progress.best_dev_probabilities


def test_the_encoder_rests_during_frozen_epochs(start, tmp_path):
    trainer, examples = start(epochs=3, frozen_epochs=2)
    trainer.fit(examples, examples, tmp_path)
    steps = {(name.startswith("encoder."), count) for name, count in trainer.optimizer.steps.items()}
    assert steps == {(True, 1), (False, 3)}


def test_nan_stops_training_before_it_is_saved(start, tmp_path):
    trainer, examples = start(checkpoint_seconds=0)
    trainer.network.reader.from_vector.weight.data[0, 0] = torch.nan
    with pytest.raises(ValueError, match="NaN at step 1"):
        trainer.fit(examples, examples, tmp_path)
    assert not list(tmp_path.glob("*.safetensors"))


def test_a_damaged_checkpoint_is_named_and_left(start, tmp_path):
    trainer, examples = start()
    (tmp_path / "checkpoint.safetensors").write_bytes(b"half a file")
    with pytest.raises(ValueError, match=r"checkpoint\.safetensors.*Delete it"):
        trainer.fit(examples, examples, tmp_path)
    assert (tmp_path / "checkpoint.safetensors").read_bytes() == b"half a file"


def test_a_run_at_chance_warns(config):
    with pytest.warns(UserWarning, match="ended at chance"):
        run = lx.train(
            replace(config, model="lm_only", kg="no graph is needed", encoder_lr=0, graph_lr=0, epochs=1)
        )
    e = lx.Explainer.load(run.path).explain("What barks?", ["dog", "cat"])
    assert (e.reason_elements, e.graph_changed_answer) == ([], False)
    assert "With no facts to read" in e.why


@pytest.mark.parametrize(
    ("right", "size", "warns"),
    [(2, 2, False), (3, 4, False), (0, 2, True), (2, 4, True), (120, 300, True), (125, 300, False)],
)
def test_only_a_poor_score_is_called_chance_however_small_the_dev_split(right, size, warns, recwarn):
    dev = [lx.Question("q", "What barks?", ["dog", "cat", "cow"], answer=0)] * size
    _warn_at_chance(right / size, dev)
    assert any(f"on a dev split of {size}," in str(warning.message) for warning in recwarn) == warns


def test_the_paper_profile_runs_and_warns_without_a_gpu(tiny_encoders, tmp_path):
    small = {
        "encoder": tiny_encoders["roberta"],
        "epochs": 2,
        "frozen_epochs": 1,
        "gat_dim": 8,
        "device": "cpu",
    }
    config = lx.Config.from_profile("paper", dataset="sample", kg="sample", output_dir=tmp_path, **small)
    with pytest.warns(UserWarning, match="days without a GPU"):
        run = lx.train(config)
    assert len(run.record["curves"]["step_loss"]) == 10
    assert any("word_embeddings" in name for name in weights(run))


def test_an_epoch_has_every_question_once(start):
    _, examples = start()
    plans = [epoch_plan(examples, 3, seed=0, epoch=epoch) for epoch in (0, 0, 1)]
    assert sorted(np.concatenate(plans[0])) == list(range(16))
    assert plans[0] == plans[1] != plans[2]


def test_the_loss_and_its_gradient_never_read_a_tensors_values(paper_inputs, monkeypatch):
    """The meta device has shapes and no values, so whatever would make a GPU's host wait fails on it."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # which it does not support
    builder, examples = paper_inputs
    network = builder.new_network().train().to("meta")
    network.loss(builder.collator(examples[:2]).to(torch.device("meta")))[0].backward()
    assert all(weight.grad.is_meta for weight in network.trained_weights().values())


@pytest.mark.skipif(sys.platform == "win32", reason="the benchmarks measure memory with `resource`")
def test_the_gpu_benchmark_needs_no_library_of_data_preparation():
    blocked = [
        "numba",
        "pooch",
        "simplemma",
        "lmexplainer.knowledge.graph",
        "lmexplainer.knowledge.retrieval",
        "lmexplainer.data.downloads",
        "platformdirs",
    ]
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({blocked})); from benchmarks.gpu import main; main()"
    )
    command = [sys.executable, "-c", code, "--device", "cpu", "--small"]
    printed = subprocess.run(
        command, stdout=subprocess.PIPE, check=True, env=os.environ | {"HF_HUB_OFFLINE": "1"}
    )
    figures = {name: row for line in printed.stdout.splitlines() for name, row in json.loads(line).items()}
    assert min(figures[name]["questions_per_second"] for name in ("ours", "per_edge")) > 0


def test_the_package_leaves_the_allocator_alone():
    assert [
        path for path in Path(lx.__file__).parent.rglob("*.py") if "mallopt" in path.read_text("utf-8")
    ] == []


def test_predictions_start_with_a_byte_order_mark_and_pandas_reads_them(demo_run):
    assert (demo_run.path / "predictions.csv").read_bytes().startswith(b"\xef\xbb\xbfsplit,id,")
    assert pd.read_csv(demo_run.path / "predictions.csv").columns[0] == "split"


def test_what_is_trained_from_a_runs_config_goes_where_the_user_said(quick, sample_kg, tmp_path, monkeypatch):
    sample_kg.save(graph := tmp_path / "graphs" / "mine.parquet")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    config = replace(quick, kg=graph, output_dir="../far/out")
    run = lx.train(config)
    assert run.config == lx.train(config).config == config
    assert lx.train(replace(run.config, seed=1)).path.parent.samefile(tmp_path / "far" / "out" / "runs")
    assert not list(elsewhere.iterdir())


def test_a_record_names_no_local_encoders_path_and_the_run_knows_that_encoder(quick, tmp_path):
    folder = shutil.copytree(quick.encoder, tmp_path / "private" / "mine")
    run = lx.train(replace(quick, encoder=folder, concept_encoder=folder))
    assert "private" not in (run.path / "run.json").read_text()
    assert run.record["config"]["encoder"] == "./mine"

    def predict():
        return lx.Explainer.load(run.path).predict("What barks?", ["dog", "cat"])

    expected = predict()
    os.utime(folder / "model.safetensors", (0, 0))  # as after copying
    assert predict() == expected
    changed = {name: weight + 1 for name, weight in load_file(folder / "model.safetensors").items()}
    save_file(changed, folder / "model.safetensors")
    with pytest.raises(ValueError, match="mine has changed since the run was trained"):
        predict()
    shutil.rmtree(folder)
    with pytest.raises(FileNotFoundError, match="mine, which is gone"):
        predict()


def test_an_encoder_that_cannot_be_read_in_one_pass_trains_by_its_name_alone(quick, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(quick.encoder)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    architecture = AutoConfig.for_model("modernbert", **sizes)
    AutoModel.from_config(architecture).save_pretrained(tmp_path / "modern")
    tokenizer.save_pretrained(tmp_path / "modern")
    config = replace(quick, encoder=tmp_path / "modern", model="lm_only")
    run = lx.train(config)
    assert (config.encoding, run.record["config"]["encoding"]) == ("one_pass", "per_choice")
    assert lx.train(replace(config, encoding="per_choice")).path == run.path


def test_threads_and_torchs_defaults_do_not_change_a_run(quick, tmp_path):
    def train(name):
        with torch.inference_mode():
            return lx.train(replace(quick, dropout=0.2, output_dir=tmp_path / name))

    expected = lx.train(replace(quick, dropout=0.2))
    torch.set_default_dtype(torch.float64)
    try:
        with ThreadPoolExecutor(2) as threads:
            runs = list(threads.map(train, "bc"))
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    for run in runs:
        torch.testing.assert_close(weights(run), weights(expected), rtol=0, atol=0)


def test_tensorboard_gets_the_records_curves_and_the_run_keeps_its_name(quick):
    run = lx.train(replace(quick, epochs=2, log_with="tensorboard"))
    logs = Path(quick.output_dir) / "logs" / run.path.name
    events = EventAccumulator(str(logs)).Reload()
    curves = run.record["curves"]
    for name, steps, values in [
        ("train_loss", [1, 2, 3, 4], curves["step_loss"]),
        ("dev_accuracy", [2, 4], curves["dev_accuracy"]),
        ("test_accuracy", [4], [run.metrics["test_accuracy"]]),
    ]:
        assert [event.step for event in events.Scalars(name)] == steps
        assert [event.value for event in events.Scalars(name)] == pytest.approx(values, abs=1e-4)
    assert quick.encoder not in next(logs.rglob("hparams.yml")).read_text()
    assert lx.train(replace(quick, epochs=2)).path == run.path


def test_a_tracker_that_is_not_installed_is_named_before_any_work(quick, monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    with pytest.raises(ValueError, match="pip install wandb"):
        lx.train(replace(quick, log_with="wandb"))
    assert not Path(quick.output_dir).exists()


def test_only_seeds_are_averaged(demo_run):
    def run(dev, own_inputs=None, **settings):
        record = demo_run.record | {"metrics": {"dev_accuracy": dev, "test_accuracy": dev - 0.1}}
        record["config"] = record["config"] | settings
        return Run(demo_run.path, record | ({"own_inputs": own_inputs} if own_inputs else {}))

    seeds = [run(0.6, seed=0), run(0.8, seed=2), run(0.7, seed=1, micro_batch_size=1)]
    table = summarize([*seeds, seeds[0], run(0.5, edge_counts=False)])
    assert list(table)[:5] == ["dataset", "model", "encoder", "edge_counts", "seeds"]
    assert (table["edge_counts"].tolist(), table["seeds"].tolist()) == ([True, False], [[0, 1, 2], [0]])
    scores = table[["dev_mean", "dev_std", "test_mean", "test_std"]]
    np.testing.assert_allclose(scores, [[0.7, 0.1, 0.6, 0.1], [0.5, np.nan, 0.4, np.nan]])
    assert len(summarize([run(0.6, "one quiz", seed=0), run(0.6, "another quiz", seed=1)])) == 2
    assert summarize([str(demo_run.path)]).equals(summarize(demo_run))
    with pytest.raises(ValueError, match="one setting and one seed"):
        summarize([run(0.6), run(0.7)])
    with pytest.raises(ValueError, match="no run"):
        summarize([])


def test_the_paper_profile_decays_no_bias_and_no_layer_norm(paper_inputs):
    builder, _ = paper_inputs
    trainer = Trainer(builder.new_network(), builder.collator, replace(builder.config, weight_decay=100))
    trained = trainer.network.trained_weights()
    for weight in trained.values():
        torch.nn.init.ones_(weight)
        weight.grad = torch.zeros_like(weight)  # so that only decay moves it
    trainer.optimizer.step(1.0)
    decayed = {name for name, weight in trained.items() if (weight < 1).all()}
    spared = {name for name, weight in trained.items() if (weight == 1).all()}
    modules = dict(trainer.network.named_modules())
    kinds = {name: type(modules[name.rpartition(".")[0]]) for name in trained}
    biases_and_norms = {
        name for name in trained if name.endswith("bias") or kinds[name] is torch.nn.LayerNorm
    }
    assert spared >= biases_and_norms > set()
    assert decayed >= {name for name in trained if kinds[name] is torch.nn.Linear} - biases_and_norms > set()


def limit_memory(trainer, questions):
    """As on a GPU that holds so many questions with the encoder tuned, and any number with it frozen."""
    loss = trainer.network.loss

    def limited_loss(batch, tune_encoder=True):
        result = loss(batch, tune_encoder)
        if tune_encoder and len(batch.answers) > questions:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB.")
        return result

    trainer.network.loss = limited_loss


def test_a_micro_batch_that_fits_is_found_first_and_the_search_leaves_no_trace(start, tmp_path, monkeypatch):
    settings = {"frozen_epochs": 1, "dropout": 0.2}
    told, examples = start(micro_batch_size=4, **settings)
    told.fit(examples, examples, tmp_path)
    monkeypatch.setattr(Hardware, "is_gpu", True)
    trainer, _ = start(micro_batch_size=16, **settings)
    limit_memory(trainer, questions=5)
    (tmp_path / "again").mkdir()
    trainer.fit(examples, examples, tmp_path / "again")
    assert trainer.progress.hardware[0]["micro_batch_size"] == 4
    assert trainer.progress.losses == told.progress.losses
    torch.testing.assert_close(trainer.network.state_dict(), told.network.state_dict(), rtol=0, atol=0)


def test_the_paper_profile_fits_a_16_gb_t4_in_fp32(monkeypatch):
    """On the meta device, which has sizes and no values: add up what a backward pass would need."""
    pytest.importorskip("resource")
    from benchmarks import gpu

    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    monkeypatch.setattr(Hardware, "choose", lambda *_: Hardware(torch.device("meta"), bf16=False))
    config = lx.Config.from_profile("paper")
    examples, collator = gpu.random_examples(32, config)
    examples[0] = examples[0]._replace(tokens=examples[0].tokens._replace(question=[5] * 100))
    with torch.device("meta"):
        network = gpu.random_network(config, small=False)  # RoBERTa-large's sizes
    trainer, loss = Trainer(network, collator, config), network.loss
    # The weights, RAdam's two moments, the gradients and the reserve.
    held = 5 * sum(weight.nbytes for weight in network.parameters())
    own = {weight.untyped_storage() for weight in network.parameters()}
    peaks = []

    def limited_loss(*arguments):
        saved = set()
        with torch.autograd.graph.saved_tensors_hooks(
            lambda t: saved.add(t.untyped_storage()) or t, lambda t: t
        ):
            result = loss(*arguments)
        peaks.append(held + sum(storage.nbytes() for storage in saved - own))
        if peaks[-1] > 15e9:  # what the driver leaves
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB.")
        return result

    network.loss = limited_loss
    assert 2 <= trainer._micro_batch_that_fits(examples) < config.micro_batch_size
    assert peaks[0] > 30e9


def test_a_device_too_small_for_one_question_is_refused_before_the_first_step(start, tmp_path, monkeypatch):
    monkeypatch.setattr(Hardware, "is_gpu", True)
    trainer, examples = start(frozen_epochs=1)
    limit_memory(trainer, questions=0)
    with pytest.raises(ValueError, match=r"Not even one question fits.*lora_rank"):
        trainer.fit(examples, examples, tmp_path)
    assert trainer.progress.step == 0


def test_the_search_tries_the_longest_text_and_the_largest_graphs(start):
    _, examples = start()
    edges = [sum(len(graph.edges) for graph in example.graphs) for example in examples]
    examples[3] = examples[3]._replace(tokens=examples[3].tokens._replace(question=[5] * 99))
    longest, heaviest = largest(examples, 2)
    assert longest is examples[3]
    assert len(heaviest.graphs) == max(len(example.graphs) for example in examples)
    rivals = [
        size for size, one in zip(edges, examples, strict=True) if len(one.graphs) == len(heaviest.graphs)
    ]
    assert sum(len(graph.edges) for graph in heaviest.graphs) == max(rivals)


def test_for_a_gpu_one_thread_collates_at_most_one_step_ahead(start):
    trainer, examples = start()
    collated_by = []

    def collator(questions):
        collated_by.append(threading.get_ident())
        return trainer.collator(questions)

    steps = [[list(range(size))] for size in range(1, 11)]
    for number, (batch,) in enumerate(load_steps(examples, steps, collator, torch.device("meta")), start=1):
        assert (len(batch.answers), len(collated_by) <= number + 1) == (number, True)
    assert len(collated_by) == 10
    assert len(set(collated_by) - {threading.get_ident()}) == 1


def test_a_gradient_that_is_not_finite_shows_in_the_loss(start):
    trainer, examples = start()
    next(iter(trainer.optimizer.weights.values())).register_hook(lambda gradient: gradient + torch.inf)
    assert trainer.step([trainer.collator(examples)], len(examples), 1.0).isnan()

import csv
import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import lmexplainer as lx
from benchmarks import gpu
from lmexplainer import hardware
from lmexplainer.hardware import Hardware
from lmexplainer.models.gat.inputs import InputBuilder
from lmexplainer.training.batching import epoch_plan
from lmexplainer.training.optimizer import group_of
from lmexplainer.training.pipeline import _warn_at_chance
from lmexplainer.training.trainer import Trainer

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


def flags(config):
    return [f"--{name}={value}" for name, value in vars(config).items()]


def weights(run):
    return load_file(run.path / "weights.safetensors")


def predictions(run):
    with (run.path / "predictions.csv").open() as file:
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
    with subprocess.Popen([sys.executable, "-m", "lmexplainer", *flags(config)]) as process:
        while process.poll() is None and not (folder / "unfinished" / "epoch-1.safetensors").exists():
            time.sleep(0.005)
        time.sleep(0.15)
        process.kill()
    assert process.returncode == -signal.SIGKILL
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
    launch = (
        f"--multi_gpu --num_processes 2 --main_process_ip 127.0.0.1 --main_process_port {port} -m lmexplainer"
    )
    command = [sys.executable, "-m", "accelerate.commands.launch", *launch.split()]
    environment = {
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "ACCELERATE_USE_CPU": "true",
    }
    config = replace(config, output_dir=str(tmp_path / "b"))
    subprocess.run([*command, *flags(config)], env=os.environ | environment, check=True, timeout=300)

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
        first.fit(lambda _: examples, examples, tmp_path)
        in_bf16 = first.predict(examples)
    monkeypatch.setattr(hardware, "has_native_bf16", lambda device: False)
    second, _ = start(epochs=1, precision="auto", lora_rank=2)
    second.fit(lambda _: examples, examples, tmp_path)
    np.testing.assert_allclose(np.concatenate(second.predict(examples)), np.concatenate(in_bf16), atol=0.02)
    third, _ = start(epochs=2, precision="auto", lora_rank=2)
    third.fit(lambda _: examples, examples, tmp_path)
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
    assert trainer.fit(lambda _: examples, examples, tmp_path).name == "epoch-2.safetensors"
    assert len(trainer.progress.dev_accuracies) == 4
    assert trainer.predict(examples) == trainer.progress.best_dev_probabilities


def test_the_encoder_rests_during_frozen_epochs(start, tmp_path):
    trainer, examples = start(epochs=3, frozen_epochs=2)
    trainer.fit(lambda _: examples, examples, tmp_path)
    steps = {(group_of(name), count) for name, count in trainer.optimizer.steps.items()}
    assert steps == {("encoder", 1), ("graph", 3)}


def test_nan_stops_training_before_it_is_saved(start, tmp_path):
    trainer, examples = start(checkpoint_seconds=0)
    trainer.network.reader.from_vector.weight.data[0, 0] = torch.nan
    with pytest.raises(ValueError, match="NaN at step 1"):
        trainer.fit(lambda _: examples, examples, tmp_path)
    assert not list(tmp_path.glob("*.safetensors"))


def test_a_damaged_checkpoint_is_named_and_left(start, tmp_path):
    trainer, examples = start()
    (tmp_path / "checkpoint.safetensors").write_bytes(b"half a file")
    with pytest.raises(ValueError, match=r"checkpoint\.safetensors.*Delete it"):
        trainer.fit(lambda _: examples, examples, tmp_path)
    assert (tmp_path / "checkpoint.safetensors").read_bytes() == b"half a file"


def test_a_run_at_chance_warns(config):
    with pytest.warns(UserWarning, match="ended at chance"):
        run = lx.train(
            replace(config, model="lm_only", kg="no graph is needed", encoder_lr=0, graph_lr=0, epochs=1)
        )
    e = lx.Explainer.load(run.path).explain("What barks?", ["dog", "cat"])
    assert (e.reason_elements, e.graph_changed_answer) == ([], False)
    assert "reads no graph" in e.why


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


def test_the_loss_and_its_gradient_never_read_a_tensors_values(monkeypatch):
    """The meta device has shapes and no values, so whatever would make a GPU's host wait fails on it."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # which it does not support
    config = lx.Config.from_profile("paper", max_nodes=12, gat_dim=8)
    examples, collator = gpu.random_examples(2, config)
    network = gpu.random_network(config, small=True).train().to("meta")
    network.loss(collator(examples).to(torch.device("meta")))[0].backward()
    assert all(weight.grad.is_meta for weight in network.trained_weights().values())


def test_the_gpu_benchmark_needs_no_library_of_data_preparation():
    blocked = [
        "numba",
        "pooch",
        "simplemma",
        "lmexplainer.knowledge",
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


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere no worker is started")
def test_a_script_without_a_main_guard_ends_although_workers_load_its_batches(config, tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import multiprocessing, torch, lmexplainer as lx\n"
        "from lmexplainer.training import batching\n"
        "multiprocessing.set_start_method('spawn', force=True)\n"
        "as_for_a_gpu = batching.loader_options(torch.device('cuda'))\n"
        "assert as_for_a_gpu['num_workers']\n"
        "batching.loader_options = lambda device: as_for_a_gpu\n"
        f"lx.train(lx.Config(**{vars(replace(config, model='lm_only', epochs=1))}))\n"
    )
    subprocess.run([sys.executable, script], check=True, timeout=300)
    assert len(list(tmp_path.rglob("run.json"))) == 1


def test_the_package_leaves_the_allocator_alone():
    assert [
        path for path in Path(lx.__file__).parent.rglob("*.py") if "mallopt" in path.read_text("utf-8")
    ] == []

"""A training step of the `cpu` profile's language model, against AutoModelForMultipleChoice.

They are different models: ours reads all choices in one pass and has no dropout; the baseline reads a
sequence for each choice, and tunes its embeddings too. Both get the same batches, sorted by length.
"""

import torch
from transformers import AutoModelForMultipleChoice

from lmexplainer.progress import chunks
from lmexplainer.training.batching import epoch_plan
from lmexplainer.training.trainer import Trainer

from .measuring import Figures, seconds
from .workload import prepared, some_questions

STEPS = 4


def typical_batches(plan: list[list[int]], sizes: list[int], count: int) -> list[list[int]]:
    """Batches at evenly spaced quantiles of length, which stand for the epoch better than random ones."""
    ordered = sorted(plan, key=lambda batch: len(batch) * max(sizes[index] for index in batch))
    return [ordered[(2 * part + 1) * len(ordered) // (2 * count)] for part in range(count)]


def run(kg: str) -> Figures:
    builder, examples = prepared(kg, 8500, model="lm_only")
    config, questions = builder.config, some_questions(8500)
    trainer = Trainer(builder.new_network().train(), builder.collator, config)
    attention = trainer.network.encoder.transformer.config._attn_implementation  # the faster kernel here
    baseline = AutoModelForMultipleChoice.from_pretrained(
        config.encoder, attn_implementation=attention
    ).train()
    optimizer = torch.optim.AdamW(baseline.parameters(), 1e-5, fused=True)

    def our_step(indices: list[int]) -> None:
        parts = chunks(indices, config.micro_batch_size)
        trainer.step([builder.collator([examples[i] for i in part]) for part in parts], len(indices), 0.1)

    def baseline_step(indices: list[int]) -> None:
        for part in chunks(indices, 8):  # padded to the longest of 8 questions
            pairs = [(questions[i].text, choice) for i in part for choice in questions[i].choices]
            inputs = builder.text_format.tokenizer(pairs, padding=True, return_tensors="pt")
            inputs = {name: tensor.unflatten(0, (len(part), -1)) for name, tensor in inputs.items()}
            with trainer.hardware.autocast():
                loss = baseline(**inputs, labels=torch.tensor([questions[i].answer for i in part])).loss
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    plan = epoch_plan(examples, config.batch_size, seed=0, epoch=0)
    bucketed = typical_batches(plan, [example.tokens.size for example in examples], STEPS)
    for _ in range(5):  # allocates the optimisers' state, and passes RAdam's cheaper first steps
        our_step(bucketed[0][:1])
    baseline_step(bucketed[0][:1])
    ours = theirs = 0.0
    for batch in bucketed:
        ours += seconds(lambda batch=batch: our_step(batch)) / len(batch) / STEPS
        theirs += seconds(lambda batch=batch: baseline_step(batch)) / len(batch) / STEPS
    return {
        "speedup": theirs / ours,
        "encoder": config.encoder,
        "steps": STEPS,
        "ours_questions_per_second": 1 / ours,
        "baseline_questions_per_second": 1 / theirs,
    }

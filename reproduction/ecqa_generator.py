"""ECQA's free-text generator (Aggarwal et al. 2021): GPT-2, tuned to give a reason for the right answer."""

import math
import random
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers import AutoModelForCausalLM

from lmexplainer.data.questions import Question
from lmexplainer.pretrained import load_tokenizer, load_transformer
from lmexplainer.progress import progress

GPT2 = "openai-community/gpt2"
Record = tuple[Question, str]  # a question, and a person's explanation of its right answer
_BATCH_SIZE, _LEARNING_RATE, _LONGEST_TEXT = 8, 3e-4, 96  # the last in tokens


def prompt(question: Question) -> str:
    assert question.answer is not None
    options, answer = ", ".join(question.choices), question.choices[question.answer]
    return f"question: {question.text} The options are {options}. The best answer is {answer} because"


class Generator:
    def __init__(self, name: str = GPT2) -> None:
        self.tokenizer = load_tokenizer(name)
        self.model = load_transformer(name, auto_class=AutoModelForCausalLM)

    def tune(self, records: Sequence[Record], layers: int) -> None:
        """One pass over `records`. Only the top `layers` learn, which spares most of the backward pass."""
        self.model.requires_grad_(False)
        tuned = self.model.transformer.h[-layers:].requires_grad_(True)
        optimizer = torch.optim.AdamW(tuned.parameters(), _LEARNING_RATE)
        batches = [records[start : start + _BATCH_SIZE] for start in range(0, len(records), _BATCH_SIZE)]
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, total_iters=len(batches))
        for batch in progress(batches, desc="tuning GPT-2"):
            for record in batch:  # one at a time, so that no work goes to padding
                self.token_losses(record).mean().backward()
            torch.nn.utils.clip_grad_norm_(tuned.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()

    def token_losses(self, record: Record) -> Tensor:
        """[tokens of the explanation]: the prompt is read, and not predicted."""
        question, explanation = record
        given = self.tokenizer.encode(prompt(question))
        text = self.tokenizer.encode(" " + " ".join(explanation.split()))
        wanted = [*text, self.tokenizer.eos_token_id][:_LONGEST_TEXT]
        tokens = torch.tensor([given + wanted[:-1]])
        logits = self.model(tokens, logits_to_keep=len(wanted), use_cache=False).logits[0]
        return cross_entropy(logits, torch.tensor(wanted), reduction="none")

    @torch.no_grad()
    def perplexity(self, records: Sequence[Record]) -> float:
        return math.exp(torch.cat([self.token_losses(record) for record in records]).mean())

    def write(self, question: Question) -> str:
        """By greedy decoding. So small a model repeats itself unless no four tokens may come twice."""
        tokens = self.tokenizer(prompt(question), return_tensors="pt")
        options = {"do_sample": False, "no_repeat_ngram_size": 4, "pad_token_id": self.tokenizer.eos_token_id}
        (whole,) = self.model.generate(**tokens, max_new_tokens=_LONGEST_TEXT, **options)
        return self.tokenizer.decode(whole[tokens["input_ids"].size(1) :], skip_special_tokens=True).strip()


def generated_texts(
    cases: Mapping[str, Question],
    train: Sequence[Record],
    dev: Sequence[Record],
    name: str = GPT2,
    layers: int = 3,
    most_train: int = 512,
    most_dev: int = 48,
) -> dict[str, Any]:
    """Tune a generator, and have it explain each of `cases`. It is never tuned or scored on one of them."""

    def drawn(records: Sequence[Record], most: int) -> list[Record]:
        ids = {question.id for question in cases.values()}
        others = [record for record in records if record[0].id not in ids]
        return random.Random(0).sample(others, min(most, len(others)))

    available = len(train) + len(dev)
    train, dev, generator = drawn(train, most_train), drawn(dev, most_dev), Generator(name)
    before = generator.perplexity(dev)
    generator.tune(train, layers)
    return {
        "model": name,
        "tuned_layers": layers,
        "records": {"available": available, "train": len(train), "dev": len(dev)},
        "dev_perplexity": {"before": round(before, 2), "after": round(generator.perplexity(dev), 2)},
        "texts": {case: generator.write(question) for case, question in cases.items()},
    }

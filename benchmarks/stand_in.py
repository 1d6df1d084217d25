"""How often a stand-in agrees with a small chat model, beside a control trained on the true answers."""

from dataclasses import replace
from tempfile import TemporaryDirectory

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import lmexplainer as lx
from lmexplainer.hardware import Hardware
from lmexplainer.models.gat.text_batch import QUESTION_SEGMENT, Tokens, collate_text
from lmexplainer.storage import progress
from lmexplainer.training.batching import chunks
from reproduction.stand_in import train_stand_in

from .measuring import Figures
from .workload import some_questions

CHAT_MODEL, QUESTIONS = "HuggingFaceTB/SmolLM2-135M-Instruct", 3000


@torch.no_grad()
def likeliest_choices(questions: list[lx.Question]) -> list[int]:
    """The choice with the highest mean log-probability as the chat model's reply.

    The model is not shown the choices, so their order cannot sway it.
    Each choice sees the question and itself.
    """
    dtype = torch.bfloat16 if Hardware.choose("cpu").bf16 else torch.float32
    tokenizer = AutoTokenizer.from_pretrained(CHAT_MODEL)
    model = AutoModelForCausalLM.from_pretrained(CHAT_MODEL, dtype=dtype, attn_implementation="eager")

    def tokens_of(question: lx.Question) -> Tokens:
        turns = [{"role": "system", "content": "Answer briefly."}, {"role": "user", "content": question.text}]
        prompt = tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False) + "Answer:"
        return Tokens(
            tokenizer(prompt)["input_ids"], tokenizer([f" {c}" for c in question.choices])["input_ids"]
        )

    tokens, answers = [tokens_of(question) for question in questions], {}
    for indices in progress(
        chunks(sorted(range(len(tokens)), key=lambda i: tokens[i].size), 16), desc="asking"
    ):
        batch = collate_text([tokens[index] for index in indices], "one_pass")
        reader, read = batch.segments[:, :, None], batch.segments[:, None, :]
        sees = ((read == QUESTION_SEGMENT) | (read == reader)).tril()
        mask = torch.where(sees, 0.0, torch.finfo(dtype).min).to(dtype)[:, None]
        hidden = model.model(batch.ids, mask, batch.positions, use_cache=False).last_hidden_state
        for index, states in zip(indices, hidden, strict=True):
            question, choices = tokens[index]
            of_next = model.lm_head(states[len(question) - 1 : tokens[index].size]).float().log_softmax(1)
            start, means = 1, []
            for choice in choices:  # its first token follows the question's last
                means.append(float(of_next[[0, *range(start, start + len(choice) - 1)], choice].mean()))
                start += len(choice)
            answers[index] = int(np.argmax(means))
    return [answers[index] for index in range(len(questions))]


def run(kg: str) -> Figures:
    true = some_questions(QUESTIONS)
    theirs = [replace(one, answer=answer) for one, answer in zip(true, likeliest_choices(true), strict=True)]
    with TemporaryDirectory() as folder:
        config = lx.Config.from_profile("demo", kg=kg, output_dir=folder)
        agreement = train_stand_in(config, theirs, true).agreement
    return {
        "chat_model": CHAT_MODEL,
        "encoder": config.encoder,
        "questions": QUESTIONS,
        "held_out": len(agreement.first.rows),
        "chat_model_accuracy": np.mean([a.answer == b.answer for a, b in zip(theirs, true, strict=True)]),
        "chance": agreement.first.chance,
        "control": [agreement.first.accuracy, *agreement.first.interval],
        "stand_in": [agreement.second.accuracy, *agreement.second.interval],
        "difference": [agreement.difference, *agreement.interval],
    }

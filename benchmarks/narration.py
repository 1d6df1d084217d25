"""A chat model narrates the bundled model's explanations, with each kind of prompts.

It needs a server at OPENAI_BASE_URL. The texts for the paper's four questions go into the published run.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import lmexplainer as lx
from lmexplainer.narrate.checking import check_text, cited_facts
from lmexplainer.narrate.prompts import PROMPTS
from lmexplainer.narrate.selection import told_facts
from reproduction.cases import PAPER_CASES, chat_texts, explain_case, save_cases
from reproduction.published import bundled_run

from .measuring import Figures
from .workload import some_dev_questions

CHAT_MODEL, DEV_QUESTIONS = "HuggingFaceTB/SmolLM2-1.7B-Instruct", 30
OPTIONS = {"temperature": 0, "max_tokens": 300}
AT_ONCE = 8


def run(kg: str) -> Figures:
    explainer = lx.Explainer.load("paper", kg=kg)
    questions = [case.question for case in PAPER_CASES.values()] + some_dev_questions(DEV_QUESTIONS)
    explanations = explainer.explain_all(questions, "attention")
    narrators = [lx.ChatNarrator(CHAT_MODEL, options=OPTIONS, timeout=1800, prompts=kind) for kind in PROMPTS]
    figures: Figures = {"chat_model": CHAT_MODEL, "options": OPTIONS, "questions": len(questions)}
    for narrator in narrators:
        with ThreadPoolExecutor(AT_ONCE) as pool:
            texts = list(pool.map(partial(chat_texts, narrator), explanations))
        whys = [(told["why"], e) for told, e in zip(texts, explanations, strict=True) if told["why"]]
        figures[narrator.prompts] = {
            "why finished": len(whys),
            "why not finished": sum(told["why_not"] is not None for told in texts),
            "why names a reason-element": sum(bool(check_text(why, e, "").cited) for why, e in whys),
            "why had a fact to cite": sum(bool(told_facts(e, e.answer)) for _, e in whys),
            "why cites a fact": sum(bool(cited_facts(why, e)) for why, e in whys),
            "why is flagged": sum(bool(told["flags"]) for told in texts),
        }
    results = {name: explain_case(explainer, case.question, narrators) for name, case in PAPER_CASES.items()}
    save_cases(results, bundled_run().path)
    return figures

"""Effects are measured in log-odds, log(p / (1 - p)), which keep moving where a probability is near 1."""

from collections.abc import Sequence

import numpy as np

NIL_EFFECT = 0.01  # the odds change by 1%
SMALLEST_EFFECT = 0.05  # a fact that does less is not listed
WORTH_TELLING = 0.4  # the odds change by half


def log_odds(logits: np.ndarray) -> np.ndarray:
    """[..., choices] -> [..., choices]: each choice's logit against those of all the others."""
    is_itself = np.eye(logits.shape[-1], dtype=bool)
    others = np.where(is_itself, -np.inf, logits[..., None, :])  # [..., choices, choices]
    return logits - np.logaddexp.reduce(others, axis=-1)


def log_odds_of(probabilities: Sequence[float]) -> np.ndarray:
    return log_odds(np.log(np.maximum(probabilities, np.finfo(float).tiny)))

"""The language model: H^LM of section 4.4, one vector for each choice."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from ...config import Config
from ...pretrained import ONE_PASS_TYPES
from .graph_batch import gather
from .text_batch import PADDING, QUESTION_SEGMENT, TextBatch


class TextEncoder(nn.Module):
    def __init__(self, transformer: Any, config: Config) -> None:
        super().__init__()
        kind = transformer.config.model_type
        if kind not in ONE_PASS_TYPES:
            _require_text_model(transformer, config.encoder)
            if config.encoding == "one_pass":
                raise ValueError(f"A {kind} model cannot encode in one pass. Set encoding='per_choice'.")
        self.transformer, self.config = transformer, config
        self.dim: int = transformer.config.hidden_size
        self.is_causal = any(getattr(module, "is_causal", False) for module in transformer.modules())
        # RoBERTa numbers positions from after its padding id, that is from 2.
        self.first_position = getattr(getattr(transformer, "embeddings", None), "padding_idx", -1) + 1
        transformer.config.use_cache = False
        _choose_tuned_weights(transformer, config)

    def train(self, mode: bool = True) -> "TextEncoder":
        return super().train(mode and self.config.encoder_dropout)

    def hold_frozen_weights_in_bf16(self) -> None:
        """Autocast would otherwise convert them anew at every step. Norms and embeddings stay in fp32."""
        for module in self.transformer.modules():
            if isinstance(module, nn.Linear | Conv1D) and not module.weight.requires_grad:
                module.to(torch.bfloat16)

    def forward(self, text: TextBatch) -> Tensor:
        """[choices, dim]: the mean of the last hidden states of each choice's tokens."""
        inputs = {"input_ids": text.ids, "attention_mask": text.segments != PADDING}
        if self.transformer.config.model_type in ONE_PASS_TYPES:
            inputs["attention_mask"] = self._mask(text)
            inputs["position_ids"] = text.positions + self.first_position
        if getattr(self.transformer.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = (text.segments > QUESTION_SEGMENT).long()
        hidden = self.transformer(**inputs).last_hidden_state  # [sequences, tokens, dim]
        means = text.pooling @ hidden  # [sequences, most choices in one, dim]
        return gather(means.flatten(0, 1), text.slots)

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """A pass made inside gives the weights no gradient, yet carries one back to whatever was mixed in."""
        tuned = [weight for weight in self.parameters() if weight.requires_grad]
        self.requires_grad_(False)
        try:
            yield
        finally:
            for weight in tuned:
                weight.requires_grad_(True)

    def _mask(self, text: TextBatch) -> Tensor:
        """A choice sees the question and itself. The question sees itself and, if open, every choice."""
        reader, read = text.segments[:, :, None], text.segments[:, None, :]
        sees = (read == QUESTION_SEGMENT) | (read == reader)  # [sequences, tokens, tokens]
        if self.config.open_mask or self.config.encoding == "per_choice":
            sees |= (reader == QUESTION_SEGMENT) & (read != PADDING)
        if self.is_causal:
            sees = sees.tril()
        # Additive, because eager attention silently adds a boolean mask. This minimum is finite in bf16 too.
        return torch.where(sees, 0.0, torch.finfo(torch.bfloat16).min).float()[:, None]


@torch.no_grad()
def _require_text_model(transformer: Any, name: str) -> None:
    """There are hundreds of architectures, so try this one on a few tokens before hours are spent."""
    ids = torch.ones(1, 4, dtype=torch.long)
    try:
        find_layers(transformer)
        hidden = transformer(input_ids=ids, attention_mask=ids.bool()).last_hidden_state
        hidden.view(1, 4, transformer.config.hidden_size)
    except Exception as error:
        raise ValueError(
            f"{name} is a {transformer.config.model_type} model, which gives no vector for each token of a "
            "text. Choose an encoder such as RoBERTa, a decoder such as GPT-2 or Qwen, or T5."
        ) from error


def find_layers(transformer: Any) -> tuple[str, nn.ModuleList]:
    """The name of the transformer's list of layers, and the list."""
    return next(item for item in transformer.named_modules() if isinstance(item[1], nn.ModuleList))


def _choose_tuned_weights(transformer: Any, config: Config) -> None:
    """Leave gradients on only where the settings say. Autograd then stops at the lowest tuned layer."""
    prefix, layers = find_layers(transformer)
    tuned = range(len(layers))[-config.tuned_layers :]  # 0 means all
    transformer.requires_grad_(False)
    if config.lora_rank:
        from peft import LoraConfig, inject_adapter_in_model  # slow to import

        maps = {
            name: module
            for index in tuned
            for name, module in layers[index].named_modules(prefix=f"{prefix}.{index}")
            if isinstance(module, nn.Linear | Conv1D)
        }
        lora = LoraConfig(
            r=config.lora_rank,
            lora_alpha=2 * config.lora_rank,
            target_modules=list(maps),
            fan_in_fan_out=any(isinstance(module, Conv1D) for module in maps.values()),  # GPT-2
        )
        inject_adapter_in_model(lora, transformer)
    else:
        for index in tuned:
            layers[index].requires_grad_(True)
    if config.tune_embeddings:
        for name, weight in transformer.named_parameters():
            if not name.startswith((prefix, "pooler")):
                weight.requires_grad_(True)

"""The names that a Config may give: each `model`, ours or a user's, and the hub's short names."""

import re
from pathlib import Path
from typing import NamedTuple


class ModelEntry(NamedTuple):
    title: str  # its name in tables
    # The class that reads the graph, or None for no graph. Ours are given as "module.Class" inside models/,
    # so that settings and tables can be used without importing torch.
    reader: type | str | None
    role: str  # "paper", "ablation", "extension", "baseline" or "user"


MODELS = {
    "lmexplainer": ModelEntry("LMExplainer", "gat.graph_reader.GraphReader", "paper"),
    "lm_only": ModelEntry("Language model alone", None, "paper"),
    "no_itp": ModelEntry("LMExplainer without its GAT", "gat.graph_reader.PoolingReader", "ablation"),
    "fact_reader": ModelEntry(
        "Fact reader (ours, beyond the paper)", "gat.fact_reader.FactReader", "extension"
    ),
    "rn": ModelEntry("RN, reimplemented", "baselines.rn.RelationNetwork", "baseline"),
    "rgcn": ModelEntry("RGCN, reimplemented", "baselines.rgcn.RGCN", "baseline"),
    "gconattn": ModelEntry("GconAttn, reimplemented", "baselines.gconattn.GconAttn", "baseline"),
    "kagnet": ModelEntry("KagNet, reimplemented", "baselines.kagnet.KagNet", "baseline"),
    "mhgrn": ModelEntry("MHGRN, reimplemented", "baselines.mhgrn.MHGRN", "baseline"),
    "qagnn": ModelEntry("QA-GNN, reimplemented", "baselines.qagnn.QAGNN", "baseline"),
    "greaselm": ModelEntry("GreaseLM, reimplemented", "baselines.greaselm.GreaseLM", "baseline"),
    "counter": ModelEntry("Soft counter, reimplemented", "baselines.counter.SoftCounter", "baseline"),
}

# The hub's oldest models also answer to a short name. Each owner, with a pattern of those names:
_SHORT_NAMES = {
    "FacebookAI": r"roberta-(base|large|large-mnli)|xlm-(roberta|mlm|clm)-[\w-]+",
    "google-bert": r"bert-(base|large)-[\w-]+",
    "distilbert": r"distilbert-base-[\w-]+|distilroberta-base|distilgpt2",
    "openai-community": r"gpt2(-medium|-large|-xl)?|openai-gpt|roberta-(base|large)-openai-detector",
    "albert": r"albert-(base|x*large)-v[12]",
    "google-t5": r"t5-(small|base|large|3b|11b)",
    "xlnet": r"xlnet-(base|large)-cased",
    "almanach": r"camembert-base",
    "Salesforce": r"ctrl",
}


def full_name(model: str) -> str:
    """The hub's name with its owner, as in FacebookAI/roberta-large. A folder keeps its name."""
    for owner, pattern in _SHORT_NAMES.items():
        if re.fullmatch(pattern, model) and not Path(model).is_dir():
            return f"{owner}/{model}"
    return model


def register_reader(name: str, reader: type, *, title: str | None = None) -> None:
    """Let `model=name` train and open with your own way of reading a graph.

    Args:
        name: lower-case letters, digits and underscores. Registering it again replaces the class.
        reader: a class like `lx.NodeReader`, which is the easiest one to start from.
        title: its name in tables; by default, `name`.
    """
    if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise ValueError(f"A reader's name is lower-case letters, digits and underscores, not {name!r}.")
    if name in MODELS and MODELS[name].role != "user":
        raise ValueError(f"{name!r} is one of the package's own models. Choose another name.")
    if not isinstance(reader, type) or not hasattr(reader, "supports"):
        raise ValueError(f"Give a class that derives from lx.NodeReader, not {reader!r}.")
    MODELS[name] = ModelEntry(title or name, reader, "user")

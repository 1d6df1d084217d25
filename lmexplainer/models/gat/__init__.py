"""The paper's model: a language model, and a graph attention network over element-graphs."""

"""Section 4.1: from a knowledge graph and a question to one element-graph for each choice."""

"""Sections 4.2 and 4.4: the language model, the graph attention network and the answer head."""

"""Measurements: answer a question, edit its graphs or its words, and answer again."""

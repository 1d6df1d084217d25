"""The other systems of Tables 1 and 2, and a control, reimplemented as readers of our element-graphs.

Their papers condition on a statement vector s. Here that is the context node's first state.
"""

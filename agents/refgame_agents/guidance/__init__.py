"""Simulator-guided decoding: the parts of the `guided` and `online` speakers."""

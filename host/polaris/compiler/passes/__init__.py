"""Passes: pure functions from a graph to one that gives the same bits. `pipeline` lists them in order."""

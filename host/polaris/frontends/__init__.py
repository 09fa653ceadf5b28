"""Readers of model files. Each turns its format into a graph of the IR."""

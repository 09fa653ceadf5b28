"""Turns a graph of the IR into commands."""

"""Cuts a convolution into commands for the matrix engine."""

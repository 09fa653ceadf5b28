"""Kernels: each cuts one kind of operation into tiles and adds their commands to a `Program`."""

"""Reads and lowers `.tflite` models, for the command line and the golden models."""

"""Reads what `polaris run --input` names: arrays, pictures and folders, one sample at a time."""

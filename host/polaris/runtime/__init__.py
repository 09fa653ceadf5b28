"""Runs compiled programs on one open core, over any transport."""

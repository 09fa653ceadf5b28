"""The ways to reach a board."""

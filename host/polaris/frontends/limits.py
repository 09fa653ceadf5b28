"""How large a model may be, whatever its format. Anything past these is refused before it is translated."""

MAX_OPERATORS = 10_000
MAX_TENSORS = 40_000
MAX_ELEMENTS = 1 << 30
"""In one tensor."""
MAX_CALLS = 100_000
"""Operators translated, with every loop unrolled."""
MAX_NESTING = 16
"""Subgraphs within subgraphs."""

"""Element-wise expressions: the language that writes them, and their form as data."""

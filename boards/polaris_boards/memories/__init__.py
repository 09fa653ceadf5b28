"""Device memory on a board, shared by the core and the link."""

"""The ways to reach a board. `serial` and `udp` are two channels for the one protocol in `remote`."""

"""A board from its pins inward, with a model of its SDRAM, behind a pseudo-terminal or a UDP port."""

from polaris_sim.board.network import Network
from polaris_sim.board.server import Server
from polaris_sim.board.simulator import BoardOnEthernet, BoardOnSerial, SimulatedBoard
from polaris_sim.board.terminal import Terminal

__all__ = [
    "BoardOnEthernet",
    "BoardOnSerial",
    "Network",
    "Server",
    "SimulatedBoard",
    "Terminal",
    "server_for",
]


def server_for(board: BoardOnSerial | BoardOnEthernet, *, damage: float = 0.0, seed: int = 0) -> Server:
    if isinstance(board, BoardOnSerial):
        return Terminal(board, damage=damage, seed=seed)
    return Network(board, damage=damage, seed=seed)

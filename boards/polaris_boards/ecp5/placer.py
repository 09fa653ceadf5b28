"""A rough placement of a whole design, which fixes the sites of its DSPs and RAMs alone.

Everything starts in the middle of the chip. Wires pull cells together, and a pressure that grows slowly
pushes them apart, so that what is joined stays close while the design unfolds. For LUTs and flip-flops the
pressure is that of charges which repel, as in ePlace (Lu and others, ACM TODAES 20, 2015). DSPs and RAMs
are drawn to the sites of an optimal assignment, so they are as good as legal when the logic settles.

Distances are in tiles, and an array of places has a row of x and a row of y.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dctn, idctn
from scipy.optimize import linear_sum_assignment

Places = NDArray[np.float64]
Indices = NDArray[np.intp]

_STEPS, _MOMENTUM = 2000, 0.995
_PRESSURES = 2e-4, 0.2
_REACHES = 60.0, 3.0
"""A wire shorter than this pulls as a spring does, and a longer one no harder."""
_BLOCK_CHARGE = 100
"""How many LUTs a DSP or a RAM is pushed as hard as."""


class Wires(NamedTuple):
    drivers: Indices
    sinks: Indices
    weights: NDArray[np.float64]


class Blocks(NamedTuple):
    """Cells of one kind, and the sites that can hold one each."""

    cells: Indices
    sites: Places

    def assign(self, places: Places) -> Indices:
        """The site of each cell, such that all together move least."""
        offsets = places[:, self.cells, None] - self.sites[:, None, :]
        return linear_sum_assignment((offsets**2).sum(axis=0))[1]


def place(
    fixed: Places,
    wires: Wires,
    logic: Sequence[Indices],
    blocks: Sequence[Blocks],
    *,
    size: tuple[int, int],
    seed: int,
) -> Places:
    """`fixed` has each cell's place, or NaN if it may move. Each of `logic` is spread evenly over `size`."""
    moves, corner = np.isnan(fixed), np.array(size, float)[:, None] - 1
    places = np.where(moves, corner / 2 + np.random.default_rng(seed).uniform(-1, 1, fixed.shape), fixed)
    speeds, count = np.zeros_like(places), places.shape[1]
    wire_weights = sum(np.bincount(ends, wires.weights, count) for ends in (wires.drivers, wires.sinks))
    charges = np.ones(count)
    for kind in blocks:
        charges[kind.cells] = _BLOCK_CHARGE

    for pressure, reach in zip(_ramp(*_PRESSURES), _ramp(*_REACHES), strict=True):
        pushes = np.zeros_like(places)
        for cells in logic:
            pushes[:, cells] = _repulsion(places[:, cells], size)
        for kind in blocks:
            pushes[:, kind.cells] = kind.sites[:, kind.assign(places)] - places[:, kind.cells]
        forces = _tension(places, wires, reach) + pressure * charges * pushes
        stiffness = 2 * wire_weights / reach + 4 * pressure * charges
        speeds = _MOMENTUM * speeds + moves * forces / stiffness
        places = np.clip(places + speeds, 0, corner)
    return places


def _ramp(first: float, last: float) -> NDArray[np.float64]:
    return np.geomspace(first, last, _STEPS)


def _tension(places: Places, wires: Wires, reach: float) -> Places:
    forces = []
    for axis in places:
        lengths = axis[wires.sinks] - axis[wires.drivers]
        pulls = wires.weights * lengths / np.sqrt(lengths * lengths + reach * reach)
        forces.append(
            np.bincount(wires.drivers, pulls, len(axis)) - np.bincount(wires.sinks, pulls, len(axis))
        )
    return np.array(forces)


def _repulsion(places: Places, size: tuple[int, int]) -> Places:
    """The field of the cells' charge, against an even one. It is about how far each must still go."""
    tiles = np.ravel_multi_index(np.rint(places).astype(np.intp), size)
    density = np.bincount(tiles, minlength=size[0] * size[1]).reshape(size)
    across, down = (np.pi * np.arange(side) / side for side in size)
    squares = across[:, None] ** 2 + down**2
    squares[0, 0] = np.inf
    spectrum = np.asarray(dctn(density / density.mean()))
    potential = np.asarray(idctn(spectrum / squares))
    return -np.array([slope.ravel()[tiles] for slope in np.gradient(potential)])

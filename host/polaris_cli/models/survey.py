"""What the compiler makes of a model on one configuration, operator by operator."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import polaris
from polaris import (
    Config,
    Executable,
    InvalidError,
    NotSupportedError,
    OutOfMemoryError,
    PolarisError,
    Source,
)
from polaris.frontends.interface import OperatorEntry, UnsupportedError
from polaris.isa import Engine
from polaris_cli.models import structure

TRIAL_SIZE = 32
"""What free axes are tried at, to learn whether the operators are supported. Most strides divide it."""

_MEMORY_BYTES = 256 << 20
"""What `sim:` has, which is more than any board. A model that needs more is not planned in full."""
_LARGE_FLOAT_MACS = 1_000_000
_INT8_EFFICIENCY = 0.75
"""The limit over the cycles, for the middle one of the benchmark's networks on `m64`."""


@dataclass
class Survey:
    config: Config
    supported: bool | None = True
    """None if that depends on shapes that are not given."""
    refusal: str | None = None
    executable: Executable | None = None
    """None unless it is supported, and has no free axes."""
    support: dict[int, str] = field(default_factory=dict)
    """By each operator's index, as the other two are."""
    macs: Counter[int] = field(default_factory=Counter)
    estimated_cycles: Counter[int] = field(default_factory=Counter)

    def as_json(self) -> dict[str, Any]:
        executable = self.executable
        return {
            "config": self.config.name,
            "supported": self.supported,
            "refusal": self.refusal,
            "estimated_cycles": executable and executable.estimated_cycles,
            "macs": sum(self.macs.values()),
            "memory_bytes": executable and executable.device_bytes,
            "host_ops": executable and executable.host_ops,
            "estimated_int8_speedup": self.int8_speedup(),
        }

    def int8_speedup(self) -> float | None:
        """For a large float model: its cycles, over those with only its products moved to the array."""
        if not (executable := self.executable):
            return None
        in_float = [x for x in executable.layers if x.macs and Engine.MATRIX not in x.engines]
        if (macs := sum(x.macs for x in in_float)) < max(_LARGE_FLOAT_MACS, executable.macs / 2):
            return None
        limit = max(macs / self.config.macs, executable.constant_bytes / 4 / self.config.bus_bytes)
        rest = executable.estimated_cycles - sum(x.estimated_cycles for x in in_float)
        return executable.estimated_cycles / (limit / _INT8_EFFICIENCY + rest)


def survey(model: Source | Executable, source: Source, config: Config) -> Survey:
    found, operators = Survey(config), source.operators()
    trial = {x.name: [TRIAL_SIZE if n is None else n for n in x.shape] for x in source.free_inputs}
    compiled, refused = None, dict[int, str]()
    try:
        ready = model if isinstance(model, Executable) and model.config == config else None
        compiled = ready or polaris.compile(source, config, shapes=trial or None, memory_bytes=_MEMORY_BYTES)
        found.executable = None if trial else compiled
    except UnsupportedError as error:
        found.supported, found.refusal, refused = False, str(error), error.operators
    except (NotSupportedError, OutOfMemoryError) as error:
        found.supported, found.refusal = None if trial else False, str(error)
    except InvalidError as error:
        if not trial:
            raise
        found.supported, found.refusal = None, str(error)

    blocked = _after(operators, refused) if compiled or refused else {op.index for op in operators}
    if refused:
        compiled = _part_before(source, config, operators, blocked, trial)
    found.support = _support(source, operators, compiled)
    found.support |= dict.fromkeys(blocked, "unknown") | dict.fromkeys(refused, "NO")
    for layer in compiled.layers if compiled and not trial else []:
        found.macs[layer.label.index] += layer.macs
        found.estimated_cycles[layer.label.index] += layer.estimated_cycles
    return found


def _after(operators: list[OperatorEntry], refused: dict[int, str]) -> set[int]:
    """The refused operators, and those that need a result of one."""
    blocked, lost = set[int](), set[int]()
    for op in operators:
        if op.index in refused or any(x.index in lost for x in op.inputs):
            blocked.add(op.index)
            lost.update(x.index for x in op.outputs)
    return blocked


def _part_before(
    source: Source, config: Config, operators: list[OperatorEntry], blocked: set[int], shapes: dict[str, Any]
) -> Executable | None:
    made = {x.index for op in operators if op.index not in blocked for x in op.outputs}
    cut = sorted(made & {x.index for op in operators if op.index in blocked for x in op.inputs})
    with suppress(PolarisError):
        return polaris.compile(source, config, outputs=cut, shapes=shapes or None, memory_bytes=_MEMORY_BYTES)
    return None


def _support(source: Source, operators: list[OperatorEntry], compiled: Executable | None) -> dict[int, str]:
    if compiled is None:
        return {op.index: "yes" for op in operators}
    starting = {layer.label.index for layer in compiled.layers}
    fused = {name for layer in compiled.layers for name in layer.label.operator.split("+")}
    varying, support = set(structure.edge_keys(source)[0]), dict[int, str]()
    for op in operators:
        is_fed = any(varying & {x.index, x.info.name} for x in op.inputs)
        if op.index in starting:
            support[op.index] = "yes"
        elif is_fed and op.operator in compiled.host_ops:
            support[op.index] = "host"
        else:
            support[op.index] = "fused" if is_fed and op.operator in fused else "folded"
        if support[op.index] != "folded" or (is_fed and op.operator not in ("SHAPE", "Shape")):
            varying.update(x.index for x in op.outputs)
    return support

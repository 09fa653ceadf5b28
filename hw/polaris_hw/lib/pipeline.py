"""Pipelines that read as their arithmetic, stage by stage."""

from typing import Any

from amaranth import Const, Module, Signal, Value


class Pipeline:
    """A pipeline that never stalls.

    Values have names. Reading `p.name` gives that value as it stands at the current stage, delayed by as
    many registers as that takes:

        p = Pipeline(m, valid=i.valid, a=i.p.a, b=i.p.b, c=i.p.c)
        p.stage(product=p.a * p.b)
        p.stage(total=p.product + p.c)
        m.d.comb += [o.valid.eq(p.valid), o.p.eq(p.total)]

    A value may be a list, with one entry a lane. Only values whose names end in `valid` are reset. A
    constant needs no register.
    """

    def __init__(self, m: Module, **inputs: Any) -> None:
        # A module of their own keeps the registers out of any `m.If` that a value is first read in.
        self._registers = Module()
        m.submodules += self._registers
        self._values: dict[str, tuple[int, Any]] = {}
        self.latency = 0
        self.join(**inputs)

    def join(self, **values: Any) -> None:
        """Names values that belong to the current stage, such as the outputs of a block."""
        self._values |= {name: (self.latency, value) for name, value in values.items()}

    def stage(self, **values: Any) -> None:
        """Registers `values`, and moves on by one stage."""
        self.latency += 1
        self.join(**{name: self._register(f"{name}_{self.latency}", name, v) for name, v in values.items()})

    def wait(self, cycles: int) -> None:
        """Moves on by the latency of a block."""
        self.latency += cycles

    def __getattr__(self, name: str) -> Any:
        if name not in self._values:
            raise AttributeError(f"the pipeline has no value named {name!r}")
        since, value = self._values[name]
        for stage in range(since, self.latency):
            value = self._register(f"{name}_{stage + 1}", name, value)
        self._values[name] = (self.latency, value)
        return value

    def _register(self, label: str, name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [self._register(f"{label}_{lane}", name, item) for lane, item in enumerate(value)]
        if isinstance(value, Const):
            return value
        shape = value.shape() if hasattr(value, "shape") else Value.cast(value).shape()
        register = Signal(shape, name=label, reset_less=not name.endswith("valid"))
        self._registers.d.sync += register.eq(value)
        return register


def delays(m: Module, name: str, value: Any, cycles: int) -> list[Any]:
    """`value` as it is now, and as it was in each of the last `cycles` cycles."""
    p = Pipeline(m, **{name: value})
    taps = [value]
    for _ in range(cycles):
        p.wait(1)
        taps.append(getattr(p, name))
    return taps

"""Puts the core's status into words."""

from polaris._errors import DeviceError
from polaris.isa import CoreStatus, Engine, Fault

_ADDRESSED = (Fault.WINDOW, Fault.SLVERR, Fault.DECERR)
_ACCESSES: dict[int, str] = {Engine.LOAD: "read", Engine.STORE: "write"}


class IndexFault(DeviceError):
    """An indexed load met an offset past its limit. `load` is its number among the job's loads, from 0."""

    def __init__(self, load: int) -> None:
        super().__init__(f"load command {load} of the job met {Fault.INDEX.doc}")
        self.load = load


def describe_fault(status: CoreStatus, address: int) -> str:
    fault = Fault(status.fault)
    if fault in _ADDRESSED:
        access = _ACCESSES.get(status.culprit, "command fetch")
        return f"a {access} at {address:#x} met {fault.doc}"
    if status.culprit:
        return f"the core refused a {Engine(status.culprit).name.lower()} command: it has {fault.doc}"
    return f"the job ended in {fault.doc}"


def describe_wait(status: CoreStatus) -> str:
    engines = [engine.name.lower() for engine in Engine if status.engines >> engine - 1 & 1]
    accesses = [name for name, waits in (("a read", status.reading), ("a write", status.writing)) if waits]
    causes = [f"device memory has not answered {' and '.join(accesses)}"] if accesses else []
    causes += [f"the {name} engine is stuck in a command" for name in engines]
    return "; ".join(causes) or "the sequencer is stuck"

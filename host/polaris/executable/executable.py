"""A model that is compiled for one configuration."""

import os
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from polaris import _check as check
from polaris._errors import InvalidError, NotSupportedError
from polaris._quant import Quant
from polaris.compiler.image import Image, PlannedLayer
from polaris.executable import container, manifest
from polaris.executable.c_export import c_files
from polaris.executable.layout import Layout
from polaris.files import write_all
from polaris.frontends.interface import HostTail, TensorInfo
from polaris.frontends.refusal import cut_advice
from polaris.frontends.source import Source
from polaris.isa import Config
from polaris.isa.registers import VERSION
from polaris.isa.timing import MemoryTiming


class Compiled(NamedTuple):
    """What the compiler made of a source."""

    image: Image
    inputs: tuple[TensorInfo, ...]
    input_quants: tuple[Quant | None, ...]
    """For each float input that the model only quantizes, the type that it becomes."""
    outputs: tuple[TensorInfo, ...]
    memory_timing: MemoryTiming
    """What the schedule and the estimates assume."""
    tail: str | None
    """The operator that makes the outputs on the host, from the image's."""


@dataclass(frozen=True, repr=False)
class Executable:
    """What `polaris.compile` returns. It belongs to no device, and `ctx.load_model` takes it."""

    source: Source
    compiled: Compiled = field(hash=False)

    def __repr__(self) -> str:
        return f"<Executable for {self.config.name}: {self.constant_bytes:,} + {self.arena_bytes:,} bytes>"

    @property
    def image(self) -> Image:
        return self.compiled.image

    @property
    def config(self) -> Config:
        """The core that it was compiled for."""
        return self.image.config

    @property
    def inputs(self) -> list[TensorInfo]:
        return list(self.compiled.inputs)

    @property
    def outputs(self) -> list[TensorInfo]:
        return list(self.compiled.outputs)

    @property
    def layers(self) -> list[PlannedLayer]:
        return list(self.image.layers)

    @property
    def macs(self) -> int:
        return sum(layer.macs for layer in self.image.layers)

    @property
    def estimated_cycles(self) -> int:
        """For one inference, by the compiler's cost model. `net.report` has the hardware's count."""
        return self.image.estimated_cycles

    @property
    def constant_bytes(self) -> int:
        """Device memory that is only read: weights, tables and commands."""
        return Layout.of(self.image).constant_bytes

    @property
    def arena_bytes(self) -> int:
        """Device memory that is written: inputs, outputs, state, and tensors on their way."""
        return Layout.of(self.image).arena_bytes

    @property
    def state_bytes(self) -> int:
        """The part of the arena that lasts from call to call."""
        return len(self.image.state)

    @property
    def device_bytes(self) -> int:
        """All the device memory that loading it takes."""
        return Layout.of(self.image).device_bytes

    @property
    def host_ops(self) -> list[str]:
        """The operators that the host does, at the model's edges."""
        return [*self.image.host_ops, *filter(None, [self.compiled.tail])]

    @cached_property
    def tail(self) -> HostTail | None:
        """A file holds no code, so this comes from the source."""
        return self.source.translate().tail if self.compiled.tail else None

    def to_bytes(self) -> bytes:
        """The contents of its `.polaris` file."""
        blobs: list[bytes] = []
        source = manifest.encode(self.source, blobs)
        del source["name"]  # A path would make the same model's files differ.
        parts = {"source": source, "compiler": _compiler(), "compiled": manifest.encode(self.compiled, blobs)}
        return container.pack(parts, blobs)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes its `.polaris` file, whole or not at all."""
        write_all({_path("path", path): self.to_bytes()})

    def save_c(self, folder: str | os.PathLike[str], name: str) -> list[Path]:
        """Writes the model and the C runtime into `folder`, and returns the files, the model's header first.

        The model's C name, and that of its files, is `model_` and then `name` made into an identifier.
        """
        if not isinstance(name, str):
            raise check.refuse("name", "text", name)
        if self.host_ops:
            raise NotSupportedError(
                f"the C runtime computes nothing on the host, and on {self.config.name} this model needs "
                f"{', '.join(dict.fromkeys(self.host_ops))} there. {self._without_host_ops()}"
            )
        target = _path("folder", folder)
        texts = c_files(self.image, self.inputs, self.outputs, name)
        try:
            target.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InvalidError(f"cannot make the folder {target}: {error.strerror}") from error
        write_all({target / file: text.encode() for file, text in texts.items()})
        return [target / file for file in texts]

    def _without_host_ops(self) -> str:
        if any(slot.conversion for slot in self.image.inputs):
            return (
                "No --cut avoids the conversion of a float input: convert the model with integer inputs, "
                "or compile it for a core with float lanes, such as m64"
            )
        return f"To end before that, cut the graph: {cut_advice(self._device_outputs())}"

    def _device_outputs(self) -> list[str | int]:
        """The tensors that the core itself gives."""
        operators = self.source.operators()
        entries = [tensor for op in operators for tensor in op.outputs]
        ends = self.tail.cut if self.tail else self.source.cut or [info.name for info in self.outputs]
        cut = list(ends)
        for at, (end, slot) in enumerate(zip(ends, self.image.outputs, strict=False)):
            names = {end} if self.tail else {end, *self.outputs[at].aliases}
            tensor = next((x for x in entries if names & {x.index, x.info.name}), None)
            if slot.conversion and tensor:
                cut[at] = next(op.inputs[0].index for op in operators if tensor in op.outputs)
        return cut

    def __reduce__(self) -> tuple[Any, ...]:
        return Executable, (self.source, self.compiled)


def from_bytes(contents: bytes, name: str) -> Source | Executable:
    """What a `.polaris` file holds: only its source, if another compiler made its image."""
    try:
        parts, blobs = container.unpack(contents, name)
        source = manifest.decode(Source, {**parts["source"], "name": name}, blobs)
        if parts["compiler"] != _compiler():
            return source
        return Executable(source, manifest.decode(Compiled, parts["compiled"], blobs))
    except InvalidError:
        raise
    except (TypeError, KeyError, ValueError, RecursionError) as error:
        raise InvalidError(f"{name} is damaged: its manifest makes no sense ({error!r})") from error


def _compiler() -> dict[str, str | int]:
    release = metadata.version("polaris-fpga")
    records = zlib.crc32(manifest.outline(Compiled).encode())
    return {"release": release, "command_format": VERSION.command_format, "records": records}


def _path(name: str, path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise check.refuse(name, "a path", path)
    return Path(path)

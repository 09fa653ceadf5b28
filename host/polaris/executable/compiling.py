"""From whatever a user calls a model to an executable."""

import os
from pathlib import Path

from polaris import _check as check
from polaris._errors import InvalidError
from polaris._quant import Quant
from polaris.compiler.pipeline import Dump, RefusedError, Target, compile_graph
from polaris.executable.container import MAGIC
from polaris.executable.executable import Compiled, Executable, from_bytes
from polaris.frontends import formats
from polaris.frontends.interface import UnsupportedError
from polaris.frontends.source import Cut, Shapes, Source
from polaris.ir import Graph, Node
from polaris.ir.operators import Convert, Reshape, Transpose
from polaris.isa import Config
from polaris.isa.timing import MemoryTiming

AnyModel = str | os.PathLike[str] | bytes | bytearray | memoryview | Source | Executable

_ADDRESSABLE_BYTES = 1 << 32


def read_model(
    model: AnyModel, *, outputs: Cut | None = None, shapes: Shapes | None = None, signature: str | None = None
) -> Source:
    """Reads a model without compiling it, so unsupported operators and free axes are no error yet.

    The arguments are those of `compile`. Of a `.polaris` file, this gives the source.
    """
    return source_of(open_model(model, outputs, shapes, signature))


def compile(
    model: AnyModel,
    config: str | os.PathLike[str] | Config = "m64",
    *,
    outputs: Cut | None = None,
    shapes: Shapes | None = None,
    signature: str | None = None,
    memory_timing: MemoryTiming | None = None,
    memory_bytes: int | None = None,
    dump: Dump | None = None,
) -> Executable:
    """Compiles a `.tflite`, `.onnx` or `.polaris` file, given as a path or its bytes. It needs no device.

    `outputs` takes names or indices of tensors, and cuts the graph there. `shapes` maps the name of an input
    with a free axis to its shape. `signature` names the one to run, by default the first.

    The schedule is planned for `memory_timing`, by default the simulator's. A model that needs more device
    memory than `memory_bytes` is refused. `dump` is given the text of each stage.
    """
    if not isinstance(config, str | os.PathLike | Config):
        raise check.refuse("config", "a name, a .toml file or a Config", config)
    core = config if isinstance(config, Config) else Config.load(config)
    source = read_model(model, outputs=outputs, shapes=shapes, signature=signature)
    timing = memory_timing or MemoryTiming.benchmark(core)
    room_bytes = _ADDRESSABLE_BYTES if memory_bytes is None else check.integer("memory_bytes", memory_bytes)
    target, translation = Target(core, timing, room_bytes), source.translate()
    try:
        image = compile_graph(translation.graph, target, dump)
    except RefusedError as error:
        operators = {layer.index: reason for layer, reason in error.reasons.items()}
        raise UnsupportedError(source.file.refusal(source.signature, error.reasons), operators) from None
    tail = translation.tail.name if translation.tail else None
    quants = tuple(_quantized_as(translation.graph, x) for x in translation.graph.inputs)
    executable = Executable(
        source, Compiled(image, translation.inputs, quants, translation.outputs, timing, tail)
    )
    target.require_room(executable.device_bytes)
    vars(executable)["tail"] = translation.tail  # Which saves translating again.
    return executable


def open_model(
    model: AnyModel, outputs: Cut | None, shapes: Shapes | None, signature: str | None
) -> Source | Executable:
    """The model with those choices. An executable stays one if they change nothing in it."""
    opened = model if isinstance(model, Source | Executable) else _read(model)
    chosen = source_of(opened).choose(outputs, shapes, signature)
    return opened if chosen == source_of(opened) else chosen


def source_of(model: Source | Executable) -> Source:
    return model.source if isinstance(model, Executable) else model


def _quantized_as(graph: Graph, x: Node) -> Quant | None:
    """The type that a float input becomes, if all that the graph does with it is to quantize it."""
    while x.dtype.kind == "f" and graph.uses(x) == 1 and graph.readers[x]:
        (x,) = graph.readers[x]
        if isinstance(x.operator, Convert):
            return x.operator.quant
        if not isinstance(x.operator, Reshape | Transpose):
            break
    return None


def _read(model: object) -> Source | Executable:
    if isinstance(model, bytes | bytearray | memoryview):
        contents, name, folder = bytes(model), "the model", None
    elif isinstance(model, str | os.PathLike):
        contents, name, folder = formats.load(Path(model), also=MAGIC), os.fspath(model), Path(model).parent
    else:
        raise InvalidError(f"model must be a path, bytes or an Executable, not {type(model).__name__}")
    return from_bytes(contents, name) if contents.startswith(MAGIC) else Source.read(contents, name, folder)

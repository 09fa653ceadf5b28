"""A model file, with the user's choice of what in it to run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from polaris import _check as check
from polaris._errors import InvalidError
from polaris.frontends import formats
from polaris.frontends.interface import ModelFile, OperatorEntry, TensorInfo, Translation

Cut = Sequence[str | int]
Shapes = Mapping[str, Sequence[int]]


@dataclass(frozen=True)
class Source:
    """What `read_model` returns: all that decides a model's graph, and nothing about a core."""

    contents: bytes = field(repr=False)
    """The `.tflite` or `.onnx` file, with any external data inside."""
    name: str = field(compare=False)
    """What messages call it."""
    cut: tuple[str | int, ...] | None = None
    """The tensors that `outputs=` named."""
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict, hash=False)
    signature: str | None = None
    """None for the first, or if the file has none."""

    @staticmethod
    def read(contents: bytes, name: str, folder: Path | None) -> "Source":
        file = formats.read(contents, name, folder)
        return Source(file.contents, name)._sharing(file)

    @cached_property
    def file(self) -> ModelFile:
        """The front end's reading of `contents`."""
        return formats.read(self.contents, self.name)

    @property
    def format(self) -> str:
        """`"tflite"` or `"onnx"`."""
        return formats.format_of(self.contents, self.name)

    @property
    def signatures(self) -> list[str]:
        return list(self.file.signatures)

    @property
    def inputs(self) -> list[TensorInfo]:
        """With None for each free axis that `shapes` does not fix."""
        infos = self.file.inputs(self.signature)
        return [
            replace(info, shape=self.shapes[info.name], free_batch=False)
            if info.name in self.shapes
            else info
            for info in infos
        ]

    @property
    def outputs(self) -> list[TensorInfo]:
        """With None for each axis that only compiling tells."""
        if self.shapes and not self.free_inputs:
            return list(self.translate().outputs)
        return list(self.file.outputs(self.signature, self.cut))

    @property
    def free_inputs(self) -> list[TensorInfo]:
        return [info for info in self.inputs if None in info.shape]

    def operators(self) -> list[OperatorEntry]:
        """Those that the outputs need, in order, whether they are supported or not."""
        return list(self.file.operators(self.signature, self.cut))

    def translate(self) -> Translation:
        if free := self.free_inputs:
            name, example = free[0].name, tuple(16 if count is None else count for count in free[0].shape)
            raise InvalidError(
                "compiling needs the shapes of the inputs with a free axis: "
                + ", ".join(f"{info.name!r} is {info.shape}" for info in free)
                + f". Give them as in shapes={ {name: example} }, or --shape {name}={_crossed(example)}"
            )
        return self.file.translate(self.signature, self.cut, self.shapes)

    def choose(
        self, outputs: Cut | None = None, shapes: Shapes | None = None, signature: str | None = None
    ) -> "Source":
        """The source with these choices in place of its own. Another signature drops the earlier ones."""
        source = self
        if signature is not None and (checked := self._signature(signature)) != self.signature:
            source = Source(self.contents, self.name, signature=checked)._sharing(self.file)
        if outputs is not None:
            source = replace(source, cut=_cut(outputs))._sharing(self.file)
        if shapes is not None:
            chosen = sorted({**source.shapes, **source._shapes(shapes)}.items())
            source = replace(source, shapes=dict(chosen))._sharing(self.file)
        return source

    def __reduce__(self) -> tuple[Any, ...]:
        return Source, (self.contents, self.name, self.cut, self.shapes, self.signature)

    def _sharing(self, file: ModelFile) -> "Source":
        vars(self)["file"] = file
        return self

    def _signature(self, signature: object) -> str | None:
        if not self.signatures:
            raise InvalidError(f"{self.name} has no signatures, so signature cannot be {signature!r}")
        if not isinstance(signature, str) or signature not in self.signatures:
            raise check.refuse("signature", " or ".join(map(repr, self.signatures)), signature)
        return None if signature == self.signatures[0] else signature

    def _shapes(self, shapes: object) -> dict[str, tuple[int, ...]]:
        if not isinstance(shapes, Mapping):
            raise check.refuse("shapes", "a dictionary from inputs' names to shapes", shapes)
        infos, checked = self.file.inputs(self.signature), {}
        for name, given in shapes.items():
            info = infos[position_of(name, infos)]
            shape = check.shape(f"the shape of {name!r}", check.integers(f"an axis of {name!r}", given, 1))
            batch = (None,) if info.shape[:1] == (1,) else ()  # Only the front end knows if it is free.
            if not fits(shape, batch + info.shape[len(batch) :]):
                raise InvalidError(f"shapes: the input {name!r} is {info.shape}, so it cannot be {shape}")
            checked[info.name] = shape
        return checked


def position_of(name: object, inputs: Sequence[TensorInfo]) -> int:
    """Which of `inputs` has that name, or else that alias."""
    found = [at for at, info in enumerate(inputs) if info.name == name]
    found = found or [at for at, info in enumerate(inputs) if name in info.aliases]
    if len(found) > 1:
        raise InvalidError(f"{len(found)} of the model's inputs are named {name!r}")
    if not found:
        names = ", ".join(repr(info.name) for info in inputs) or "none"
        raise InvalidError(f"the model has no input {name!r}; it has {names}")
    return found[0]


def fits(shape: Sequence[int], pattern: Sequence[int | None]) -> bool:
    """Whether `shape` is `pattern`, in which None stands for any size but 0."""
    if len(shape) != len(pattern):
        return False
    return all(have > 0 if want is None else have == want for have, want in zip(shape, pattern, strict=True))


def _cut(outputs: object) -> tuple[str | int, ...]:
    if not isinstance(outputs, Sequence) or isinstance(outputs, str | bytes) or not outputs:
        raise check.refuse("outputs", "a list of one or more tensor names or indices", outputs)
    what = "each of outputs, unless it is a name,"
    return tuple(key if isinstance(key, str) else check.integer(what, key) for key in outputs)


def _crossed(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape))

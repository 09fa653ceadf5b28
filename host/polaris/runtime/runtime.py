"""What a context shares with its pointers, tensors and models: the device and its compiled calls."""

import gc
import pickle
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from polaris import ir
from polaris._errors import OutOfMemoryError
from polaris.compiler.codegen.program import Program
from polaris.compiler.pipeline import Target, compile_in_place
from polaris.compiler.view import View
from polaris.runtime.access import Access
from polaris.runtime.device import Device
from polaris.runtime.operands import relocate, views_in, with_views

_MAX_CALLS = 256
_MAX_CALL_BYTES = 64 << 10
"""A call that holds more device memory is not kept: it runs for much longer than it takes to compile."""


class _Loaded(NamedTuple):
    """A program whose constants are in device memory. It borrows an arena for each run."""

    address: int
    size_bytes: int
    jobs: list[tuple[int, int]]
    arena_bytes: int


class Runtime(Access):
    """Allocates device memory, and runs small graphs on tensors that are there.

    `with runtime as device:` keeps other threads out, and raises `InvalidError` once the context is closed.
    """

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self.config = device.config
        self.target = Target(device.config, device.memory_timing)
        self._calls: dict[bytes, _Loaded] = {}  # The least recently used first.
        self._unreferenced: deque[int | weakref.ref[Any]] = deque()
        self._owned: dict[weakref.ref[Any], int] = {}

    def allocate(self, size_bytes: int) -> int:
        with self as device:
            self._collect()
            try:
                return device.memory.allocate(size_bytes)
            except OutOfMemoryError:
                gc.collect()  # A tensor in a reference cycle holds its memory until then.
                self.trim()
                return device.memory.allocate(size_bytes)

    def free(self, address: int) -> None:
        """Gives a block back before the next allocation."""
        self._unreferenced.append(address)

    def free_with(self, owner: object, address: int) -> None:
        """Frees a block when `owner` has gone. No Python code runs then, which could swallow a Ctrl-C."""
        self._owned[weakref.ref(owner, self._unreferenced.append)] = address

    def trim(self) -> None:
        """Frees all device memory that nothing needs, compiled calls included."""
        with self:
            while self._calls:
                self.free(self._calls.popitem()[1].address)
            self._collect()

    def compute(self, build: Callable[..., Any], outputs: Sequence[View], *args: Any, **kwargs: Any) -> None:
        """Fills `outputs` with the node, or the nodes, that `build(*args, **kwargs)` gives.

        Each `View` among the arguments, in lists and tuples too, reaches `build` as an input of the graph.
        `build` and the other arguments must pickle: a call that was seen lately is not compiled again,
        wherever its operands lie. An output may overlap the inputs in any way.
        """
        given = list(outputs), args, kwargs
        relocated, bases = relocate(list(views_in(given)))
        arguments = with_views(given, relocated.__getitem__)
        # Unlike a hash, a pickle takes arrays and tells -0.0 from 0.0.
        key = pickle.dumps((build, with_views(arguments, _layout)))
        with self as device:
            if not any(view.size for view in outputs):
                return
            # Out of the cache while it runs, or making room for its arena could free it.
            loaded, arena = self._calls.pop(key, None) or self._load(self._compile(build, *arguments)), None
            try:
                arena = self.allocate(loaded.arena_bytes) if loaded.arena_bytes else None
                device.run(loaded.jobs, bases=[loaded.address, arena or 0, *bases])
            finally:
                if arena is not None:
                    self.free(arena)
                self._keep(key, loaded)

    def _compile(
        self, build: Callable[..., Any], outputs: list[View], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Program:
        inputs = {view: ir.input(view.shape, view.dtype) for view in views_in((args, kwargs))}
        results = build(*with_views(args, inputs.__getitem__), **with_views(kwargs, inputs.__getitem__))
        results = [results] if isinstance(results, ir.Node) else list(results)
        assert [x.type for x in results] == [(view.shape, view.dtype) for view in outputs], results
        return compile_in_place(
            ir.Graph.of(list(inputs.values()), results), self.target, list(inputs), outputs
        )

    def _load(self, program: Program) -> _Loaded:
        """Uploads a program, which holds its device memory until that is freed."""
        jobs = program.link()
        with self as device:
            address = self.allocate(len(program.constants))
            try:
                device.write(address, program.constants)
            except BaseException:
                self.free(address)
                raise
        placed = [(address + job.offset, job.size_bytes) for job in jobs]
        return _Loaded(address, len(program.constants), placed, program.arena_bytes)

    def _keep(self, key: bytes, loaded: _Loaded) -> None:
        if loaded.size_bytes + len(key) > _MAX_CALL_BYTES:
            self.free(loaded.address)
            return
        self._calls[key] = loaded
        if len(self._calls) > _MAX_CALLS:
            self.free(self._calls.pop(next(iter(self._calls))).address)

    def _collect(self) -> None:
        while self._unreferenced:
            block = self._unreferenced.popleft()
            self._device.memory.free(block if isinstance(block, int) else self._owned.pop(block))


def _layout(view: View) -> str:
    """As text, since a pickle of equal objects differs with which of them are the same object."""
    return f"{view.space} {view.address} {view.shape} {view.strides} {view.dtype.str}"

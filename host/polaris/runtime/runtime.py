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
from polaris.runtime.operands import Layout, relocate, with_views

_MAX_CALLS = 256
_MAX_CALL_BYTES = 64 << 10
"""A call that holds more device memory is not kept: it runs for much longer than it takes to compile."""

_Key = tuple[Callable[..., Any], bytes, tuple[Layout, ...]]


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
        self._calls: dict[_Key, _Loaded] = {}  # The least recently used first.
        self._requests: dict[bytes, tuple[_Key, list[int]]] = {}
        self._latest: deque[tuple[_Key, list[int]]] = deque(maxlen=2)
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

        Each `View` among `args`, in lists and tuples too, reaches `build` as an input of the graph. The other
        arguments must pickle: a call that was seen lately is not compiled again, wherever its operands
        lie. An output may overlap the inputs in any way.
        """
        views = list(outputs)

        def noted(view: View) -> object:
            views.append(view)
            return ...

        # Unlike a hash, a pickle takes arrays and tells -0.0 from 0.0.
        others = pickle.dumps((with_views(args, noted), kwargs))
        layouts, bases = relocate(views)
        key = build, others, layouts
        with self:
            if not any(view.size for view in outputs):
                return
            # Out of the cache while it runs, or making room for its arena could free it.
            loaded = self._calls.pop(key, None)
            self._run(
                key, loaded or self._load(self._compile(build, layouts, len(outputs), args, kwargs)), bases
            )

    def repeat(self, request: bytes, work: Callable[[], None]) -> None:
        """Does `work`, which checks some arguments and computes. Equal requests must mean equal work.

        If that was one small call when the request was last made, the call runs again without the checks.
        """
        with self:
            key, bases = self._requests.get(request, (None, []))
            if key and key in self._calls:
                self._run(key, self._calls.pop(key), bases)
                return
            self._latest.clear()
            work()
            if (
                len(self._latest) == 1
                and (loaded := self._calls.get(self._latest[0][0]))
                and not loaded.arena_bytes
            ):
                if len(self._requests) == _MAX_CALLS:
                    self._requests.clear()
                self._requests[request] = self._latest[0]

    def _run(self, key: _Key, loaded: _Loaded, bases: list[int]) -> None:
        self._latest.append((key, bases))
        arena = None
        try:
            arena = self.allocate(loaded.arena_bytes) if loaded.arena_bytes else None
            self._device.run(loaded.jobs, bases=[loaded.address, arena or 0, *bases])
        finally:
            if arena is not None:
                self.free(arena)
            self._keep(key, loaded)

    def _compile(
        self,
        build: Callable[..., Any],
        layouts: Sequence[Layout],
        count: int,
        args: Any,
        kwargs: dict[str, Any],
    ) -> Program:
        """The first `count` layouts are those of the outputs, and the rest those of the views in `args`."""
        views = [layout.view for layout in layouts]
        outputs, given = views[:count], iter(views[count:])
        inputs = {view: ir.input(view.shape, view.dtype) for view in views[count:]}
        results = build(*with_views(args, lambda _: inputs[next(given)]), **kwargs)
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

    def _keep(self, key: _Key, loaded: _Loaded) -> None:
        if loaded.size_bytes + len(key[1]) > _MAX_CALL_BYTES:
            self.free(loaded.address)
            return
        self._calls[key] = loaded
        if len(self._calls) > _MAX_CALLS:
            self.free(self._calls.pop(next(iter(self._calls))).address)

    def _collect(self) -> None:
        while self._unreferenced:
            block = self._unreferenced.popleft()
            self._device.memory.free(block if isinstance(block, int) else self._owned.pop(block))

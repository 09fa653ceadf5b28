"""Decides who may use a device: one thread at a time, of the process that opened it, until it is closed."""

import ctypes
import os
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from polaris._errors import InvalidError
from polaris.runtime.device import Device


class Access:
    """`with access as device:` holds the device's lock, which a thread may take again.

    Python raises `KeyboardInterrupt` between any two steps of Python code, but not between a `with`
    statement's call of C code and its block. Methods written in Python could thus be cut short with the lock
    taken, and other threads would wait for ever. So both ends are properties that give functions of C.
    """

    def __init__(self, device: Device) -> None:
        self._device = device
        self._is_inherited = False
        # Each `next` takes the lock, which gives True, and looks the device up by that.
        self._take = map({True: device}.get, iter(device.lock.acquire, None)).__next__
        _OPEN.add(self)

    if TYPE_CHECKING:

        def __enter__(self) -> Device: ...

        def __exit__(self, *exception: object) -> None: ...

    else:

        @property
        def __enter__(self) -> Callable[[], Device]:
            self.require_usable()
            return self._take

        @property
        def __exit__(self) -> Callable[..., None]:
            return self._device.lock.__exit__

    def __reduce__(self) -> NoReturn:
        raise InvalidError(
            "a context, and the tensors and pointers in its device's memory, cannot be pickled or moved to "
            "another context. Download a tensor with .numpy()"
        )

    @property
    def closed(self) -> bool:
        return self._is_inherited or self._device.closed

    def require_usable(self) -> None:
        if self._is_inherited:
            raise InvalidError(
                "the context belongs to the process that this one was forked from: open one here"
            )
        self._device.require_open()

    def close(self) -> None:
        """In a forked child this does nothing, since the device is still the parent's."""
        if not self._is_inherited:
            with self._device.lock:
                self._device.close()
            _OPEN.discard(self)  # Or collecting it would run Python code, in which a Ctrl-C is lost.


_OPEN = weakref.WeakSet[Access]()


def _disown() -> None:
    for access in _OPEN:
        access._is_inherited = True
        # Never to be finalized here: that could give back what the parent still uses, such as PYNQ's buffer.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(access._device.transport))


if hasattr(os, "register_at_fork"):  # Windows cannot fork.
    os.register_at_fork(after_in_child=_disown)

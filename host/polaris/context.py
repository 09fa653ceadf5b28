"""Finding devices and opening them."""

from importlib import metadata

from typing_extensions import Self

from polaris import _check as check
from polaris.compat.compute import ComputeCalls
from polaris.compat.memory import MemoryCalls
from polaris.compat.tensors import TensorCalls
from polaris.executable.compiling import AnyModel, open_model
from polaris.frontends.source import Cut, Shapes
from polaris.isa import Config
from polaris.isa.registers import ADDRESS_BITS
from polaris.model.model import Model
from polaris.runtime.counters import Counters
from polaris.runtime.device import Device
from polaris.runtime.runtime import Runtime
from polaris.runtime.urls import device_urls, open_device, url_of
from polaris.transport import Transport, without_key


class Context(MemoryCalls, ComputeCalls, TensorCalls):
    """An open device, with all that was allocated on it. Several threads may share one.

    `create_context` opens one by URL; `Context(transport)` drives any `Transport`.
    """

    def __init__(self, transport: Transport | Device, devid: int | str = 0) -> None:
        super().__init__(Runtime(transport if isinstance(transport, Device) else Device(transport)))
        self.devid = devid
        """What `create_context` was given."""

    @property
    def config(self) -> Config:
        """The core's sizes, as its registers give them."""
        return self._runtime.config

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        devid = without_key(self.devid) if isinstance(self.devid, str) else self.devid
        return f"<Context {devid!r}, {'closed' if self._runtime.closed else self.config.name}>"

    def close(self) -> None:
        """Frees all that the context allocated, and lets go of the device. Closing twice is harmless."""
        self._runtime.close()
        self._host_arrays.clear()

    def synchronize(self) -> None:
        """Waits for all work that was started, by any thread."""
        with self._runtime:
            pass

    def counters(self) -> Counters:
        """The hardware's running totals of cycles and bytes."""
        with self._runtime as device:
            return device.counters()

    def read_register(self, addr: int) -> int:
        """The 32-bit register at the byte address `addr`."""
        with self._runtime as device:
            return device.read_register(_register(addr))

    def write_register(self, addr: int, value: int) -> None:
        """Sets the 32-bit register at the byte address `addr`."""
        with self._runtime as device:
            device.write_register(_register(addr), check.integer("value", value, 0, (1 << 32) - 1))

    def load_model(
        self,
        model: AnyModel,
        *,
        outputs: Cut | None = None,
        shapes: Shapes | None = None,
        signature: str | None = None,
    ) -> Model:
        """Compiles a model as `polaris.compile` does, and uploads its weights and commands.

        An `Executable` or a `.polaris` file for this configuration is loaded as it is. With a free axis that
        `shapes` does not fix, each call compiles for the arrays that it is given, once for each shape.
        """
        return Model(self._runtime, open_model(model, outputs, shapes, signature))


def create_context(devid: int | str = 0) -> Context:
    """Opens the device at a URL, such as `"sim:m64"`, or at an index that `get_devices` gave."""
    return Context(open_device(url_of(devid)), devid)


def destroy_context(ctx: Context) -> None:
    """The same as `ctx.close()`."""
    if not isinstance(ctx, Context):
        raise check.refuse("ctx", "a Context", ctx)
    ctx.close()


def get_devices(firmware_name: str | None = None) -> list[int]:
    """Indices of the comma-separated URLs in `POLARIS_DEVICES`, or of `sim:m64` alone when that is unset.

    With `firmware_name`, only the devices whose configuration has that name. A board is opened to ask it.
    """
    urls = device_urls()
    if firmware_name is None:
        return list(range(len(urls)))
    if not isinstance(firmware_name, str):
        raise check.refuse("firmware_name", "a configuration's name", firmware_name)
    return [index for index, url in enumerate(urls) if _config_name(url) == firmware_name]


def get_driver_version() -> str:
    """The version of this package."""
    return metadata.version("polaris-fpga")


def _register(addr: int) -> int:
    address = check.integer("addr", addr, 0, (1 << ADDRESS_BITS) - 4)
    if address % 4:
        raise check.refuse("addr", "a multiple of 4", addr)
    return address


def _config_name(url: str) -> str:
    if url.startswith("sim:"):  # The URL says, and opening it might take a build.
        return Config.load(url.removeprefix("sim:").partition("?")[0]).name
    with create_context(url) as ctx:
        return ctx.config.name

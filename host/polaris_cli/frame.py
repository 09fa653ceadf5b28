"""What all subcommands share: finding them, common options, and turning errors into exit statuses."""

import importlib
import json
import pkgutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import click

from polaris import Context, DeviceError, OutOfMemoryError, PolarisError
from polaris.runtime.device import Device
from polaris.runtime.urls import open_device, url_of
from polaris.transport import without_key
from polaris_cli import commands

_JSON = "polaris.json"


class CheckError(click.ClickException):
    """A check failed: exit status 1."""


class InputError(click.ClickException):
    """The user's input is wrong: exit status 2."""

    exit_code = 2


def failure_of(error: PolarisError | OSError) -> click.ClickException:
    """A model that is too large is the user's input, and no fault of the device."""
    is_fault = isinstance(error, DeviceError) and not isinstance(error, OutOfMemoryError)
    return CheckError(str(error)) if is_fault else InputError(str(error))


def print_json(result: Mapping[str, Any], long: tuple[str, Iterable[Any]] | None = None) -> None:
    """Prints the one object that `--json` promises. `long` is a last key, with a list to stream."""
    click.get_current_context().meta[_JSON] = False
    if long is None:
        click.echo(json.dumps(result, indent=2))
        return
    click.echo(json.dumps({**result, long[0]: []}, indent=2).removesuffix("]\n}"), nl=False)
    for index, item in enumerate(long[1]):
        click.echo(f"{',' if index else ''}\n    {json.dumps(item)}", nl=False)
    click.echo("\n  ]\n}")


@contextmanager
def opened(device: int | str) -> Iterator[tuple[Context, Device]]:
    """A context, and the device beneath it."""
    with Context(beneath := open_device(url_of(device)), device) as ctx:
        yield ctx, beneath


def _note_json(context: click.Context, _: click.Parameter, wanted: bool) -> bool:
    context.meta[_JSON] = wanted
    return wanted


json_option = click.option(
    "--json", "as_json", is_flag=True, is_eager=True, callback=_note_json, help="Print one JSON object."
)
device_option = click.option(
    "--device",
    default="0",
    metavar="URL",
    callback=lambda _, __, text: int(text) if text.isdecimal() else text,
    help="A device URL, or an index into POLARIS_DEVICES.  [default: the first of those, or sim:m64]",
)
config_option = click.option(
    "--config",
    default="m64",
    show_default=True,
    metavar="NAME",
    help="m16, m64, m128, m256, m256f or a TOML file.",
)


class _Polaris(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return importlib.import_module(f"{commands.__name__}.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except click.ClickException as error:
            failure = error
        except (PolarisError, OSError) as error:
            failure = failure_of(error)
        if (shown := without_key(failure.format_message())) != failure.format_message():
            failure = InputError(shown) if failure.exit_code == InputError.exit_code else CheckError(shown)
        if ctx.meta.get(_JSON):
            print_json({"error": failure.format_message()})
        raise failure


@click.group(cls=_Polaris, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="polaris-fpga")
def main() -> None:
    """Polaris, an open neural-network accelerator for FPGAs.

    The exit status is 0 on success, 1 for a failed check or a device fault, and 2 for bad input.
    """

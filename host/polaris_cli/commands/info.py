"""`polaris info`: what a device says about itself."""

import dataclasses

import click

import polaris
from polaris.isa import Register, Version
from polaris_cli.frame import device_option, json_option, opened, print_json


@click.command("info")
@device_option
@json_option
def command(device: int | str, as_json: bool) -> None:
    """Print a device's configuration, as its registers give it."""
    with opened(device) as (ctx, core):
        version = Version.unpack(ctx.read_register(Register.VERSION))
        facts = {
            **dataclasses.asdict(ctx.config),
            "macs": ctx.config.macs,
            "memory_bytes": len(core.transport.memory),
            **({"clock_mhz": clock_hz / 1e6} if (clock_hz := core.transport.clock_hz) else {}),
            "register_map_version": version.register_map,
            "command_format_version": version.command_format,
            "driver_version": polaris.get_driver_version(),
        }
    if as_json:
        print_json(facts)
    else:
        width = max(map(len, facts))
        click.echo("\n".join(f"{name:<{width}}  {value}" for name, value in facts.items()))

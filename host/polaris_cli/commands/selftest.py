"""`polaris selftest`: is this device sound?"""

import click

from polaris_cli.frame import CheckError, device_option, json_option, opened, print_json


@click.command("selftest")
@device_option
@json_option
def command(device: int | str, as_json: bool) -> None:
    """Test the link, device memory and each engine against known answers."""
    from polaris_cli import selftest

    results = {}
    with opened(device) as (ctx, core):
        for name, problem in selftest.run(ctx, core):
            results[name] = problem or "ok"
            if not as_json:
                click.echo(f"{name:<14}{f'FAILED: {problem}' if problem else 'ok'}")
    failed = [name for name, result in results.items() if result != "ok"]
    if as_json:
        print_json({"passed": not failed, "failed": failed, "tests": results})
    if failed:
        raise CheckError(f"the self-test failed: {', '.join(failed)}")

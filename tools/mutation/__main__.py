"""`make mutate`: injects faults into the RTL, one at a time, and counts those that make a test fail.

Most of a test's time is the host's. So each test runs once on the sound core while its calls to the simulator
are recorded, and those are replayed on every mutant that is still alive. A mutant that gives the same answers
would pass. Any other faces the test itself, and only a failure there counts.

Verdicts are kept in `build/`, so a second run on the same RTL only tries new tests on the survivors.
"""

import json
import os
import sys
from pathlib import Path

import click
import pytest
from _pytest.runner import runtestprotocol

from polaris import DeviceError
from polaris_sim import native
from polaris_sim.device import SimTransport
from tests.support.random_programs import CONFIGS
from tools.mutation import mutants
from tools.mutation.suite import SMALL_CONFIGS, Redirection

LEAST_CAUGHT = 0.9
_SLICE_CYCLES = 20_000
_Instance = native.Instance


class Recording:
    """The calls that one run of a test made. Past `most_cycles`, the core has hung and the test fails."""

    def __init__(self, most_cycles):
        self.calls, self.cycles = [], 0
        recording = self

        class Recorded(_Instance):
            def __init__(self, *arguments):
                super().__init__(*arguments)
                self._opening, self._cycles = [*arguments], 0

            def call(self, name, *arguments, results=0):
                answer = super().call(name, *arguments, results=results)
                kept = [bytes(value) if isinstance(value, memoryview) else value for value in arguments]
                recording.calls.append((self._opening, name, kept, answer))
                if name == "run":
                    before, (self._cycles,) = self._cycles, super().call("count_cycles", results=1)
                    recording.cycles += self._cycles - before
                    if recording.cycles > most_cycles:
                        pytest.fail("the core has hung")
                return answer

        native.Instance = Recorded

    def is_matched(self):
        """Whether the selected mutant gives the recorded answers."""
        instances = {}
        try:
            for opening, name, arguments, answer in self.calls:
                if id(opening) not in instances:
                    instances[id(opening)] = _Instance(*opening)
                given = [memoryview(bytearray(v)) if isinstance(v, bytes) else v for v in arguments]
                if (
                    instances[id(opening)].call(name, *given, results=len(answer)) != answer
                    or given != arguments
                ):
                    return False
        except DeviceError:
            return False
        return True


class Hunt(Redirection):
    def __init__(self, config, path, numbers, most_cycles):
        super().__init__(config, path)
        self._numbers, self._most_cycles = numbers, most_cycles
        self._file = Path("build", f"mutants-{path.parent.name}.json")
        self._file.parent.mkdir(exist_ok=True)
        saved = json.loads(self._file.read_text()) if self._file.exists() else {"caught": {}, "tried": []}
        self.caught, self.tried = {int(n): test for n, test in saved["caught"].items()}, saved["tried"]
        # Slices of cycles in place of seconds, so that a replay does just what the test did.
        SimTransport.idle = lambda transport: transport._core.call("run", 3600.0, _SLICE_CYCLES)

    def pytest_runtestloop(self, session):
        recorded = []
        for item in (item for item in session.items if item.nodeid not in self.tried):
            if (recording := self._passes(item, 0, self._most_cycles)) and recording.cycles:
                recorded.append((item, recording))
            else:
                print(f"left out: {item.nodeid}")
        for item, recording in sorted(recorded, key=lambda pair: pair[1].cycles):
            for number in (number for number in self._numbers if number not in self.caught):
                os.environ[mutants.VARIABLE] = str(number)
                if not recording.is_matched() and not self._passes(
                    item, number, 4 * recording.cycles + 50_000
                ):
                    self.caught[number] = item.nodeid
            self.tried.append(item.nodeid)
            self._file.write_text(json.dumps({"caught": self.caught, "tried": self.tried}, indent=1))
            print(f"{len(self.caught):4} caught; {recording.cycles:7,} cycles in {item.nodeid}", flush=True)
        return True

    @staticmethod
    def _passes(item, number, most_cycles):
        """The recording of a run that passed. With no next item, pytest drops even the shared contexts."""
        os.environ[mutants.VARIABLE] = str(number)
        recording = Recording(most_cycles)
        return recording if all(report.passed for report in runtestprotocol(item, log=False)) else None


@click.command(help=__doc__)
@click.option(
    "--count", default=200, show_default=True, type=click.IntRange(1, 1000), help="Faults to inject."
)
@click.option("--seed", default=1, show_default=True, help="Picks the faults.")
@click.option("--cycles", default=300_000, show_default=True, help="Leave out the tests that take more.")
@click.option("--config", default=SMALL_CONFIGS[0], show_default=True, type=click.Choice(SMALL_CONFIGS))
@click.argument("paths", nargs=-1)
def main(count, seed, cycles, config, paths):
    path, descriptions = mutants.build(CONFIGS[config], count, seed)
    hunt = Hunt(CONFIGS[config], path, list(descriptions), cycles)
    if status := hunt.run(paths):
        sys.exit(status)
    for number in sorted(descriptions.keys() - hunt.caught.keys()):
        print(f"survivor {number}: {descriptions[number]}")
    print(f"{len(hunt.tried)} tests caught {len(hunt.caught)} of {count} faults")
    sys.exit(len(hunt.caught) < LEAST_CAUGHT * count)


if __name__ == "__main__":
    main()

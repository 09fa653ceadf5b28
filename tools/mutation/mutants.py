"""One netlist of the core that holds many faults, any one of which an environment variable switches on."""

import json
import random
import re
from collections import defaultdict
from pathlib import Path

from polaris_boards import tools
from polaris_hw import verilog
from polaris_sim import cache, native

VARIABLE = "POLARIS_MUTANT"
"""Read as a simulator starts: the number of a mutant, or 0 for the sound core."""

_SELECTOR_BITS = 10
_MODES = {"inv": "inverted", "const0": "stuck at 0", "const1": "stuck at 1"}


def build(config, count, seed):
    """The netlist's file, and each mutant's description by its number."""
    source = native.cached_verilog([config], lambda: verilog.generate(config)).read_text()

    def inject(folder):
        (folder / "sound.v").write_text(source)
        # Logic that is constant or that nothing reads goes first: a fault in it could never show.
        prepare = [
            f"hierarchy -top {verilog.TOP}",
            "proc",
            "flatten -noscopeinfo",
            "opt -keepdc -nosdff -nodffe",
        ]
        prepare += ["wreduce -keepdc", "opt -fast -keepdc -nosdff -nodffe", "memory_collect"]
        script = ["read_verilog sound.v", *prepare, "write_json sound.json", "write_rtlil sound.il"]
        tools.yosys(script, folder, "Flattening the core")
        module = json.loads((folder / "sound.json").read_text())["modules"][verilog.TOP]
        commands, descriptions = zip(*_choose(module, count, random.Random(seed)), strict=True)
        script = [
            f"mutate -module {verilog.TOP} -ctrl mutant {_SELECTOR_BITS} {number} {command}"
            for number, command in enumerate(commands, 1)
        ]
        script += [f"delete -port {verilog.TOP}/w:mutant", "write_verilog -noattr mutated.v"]
        tools.yosys(["read_rtlil sound.il", *script], folder, f"Injecting {count} faults")
        selector = rf'reg \1 mutant; initial mutant = $c("atoi(getenv(\\"{VARIABLE}\\"))");'
        text, found = re.subn(r"wire (\S+) mutant;", selector, (folder / "mutated.v").read_text())
        assert found == 1
        (folder / "mutated.v").write_text(text)
        (folder / "mutants.json").write_text(json.dumps(descriptions))

    folder = cache.cached("mutants", [source, count, seed, Path(__file__).read_text()], inject)
    return folder / "mutated.v", dict(enumerate(json.loads((folder / "mutants.json").read_text()), 1))


def _choose(module, count, rng):
    """Picks cells with equal chances, be they gates or whole adders, and then a bit of each that is used."""
    readers, names = defaultdict(list), defaultdict(list)
    outputs = {}
    for name, cell in module["cells"].items():
        ports = cell["connections"]
        if port := next((port for port in ("Y", "Q") if port in ports), None):
            outputs[name] = port, ports[port]
        for bit in (bit for other, bits in ports.items() if other != port for bit in bits):
            readers[bit].append(name)
    for bit in (bit for port in module["ports"].values() for bit in port["bits"]):
        readers[bit].append(None)
    for name, net in module["netnames"].items():
        if not re.search(r"(^|\.)\\?\$", name):
            for index, bit in enumerate(net["bits"]):
                names[bit].append(f"{name.removeprefix('core.')}[{index}]")

    def nearest_name(bits):
        seen = set()
        while not (found := [name for bit in bits for name in names[bit]]):
            seen.update(bits)
            cells = {cell for bit in bits for cell in readers[bit] if cell in outputs}
            bits = {bit for cell in cells for bit in outputs[cell][1]} - seen
            if not bits:
                return "a RAM"
        return min(found, key=lambda name: (-name.count("."), len(name), name))

    used = {name: [n for n, bit in enumerate(bits) if readers[bit]] for name, (_, bits) in outputs.items()}
    for name in rng.sample([name for name in sorted(used) if used[name]], count):
        (port, bits), index, mode = outputs[name], rng.choice(used[name]), rng.choice(list(_MODES))
        cell = module["cells"][name]
        place = f"{'at' if names[bits[index]] else 'before'} {nearest_name([bits[index]])}"
        yield (
            f"-mode {mode} -cell {name} -port {port} -portbit {index}",
            f"bit {index} of a {cell['type'][1:]} {_MODES[mode]}, {place}",
        )

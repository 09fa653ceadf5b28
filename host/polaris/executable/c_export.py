"""Writes a compiled model as C, for the runtime in `host/c`, to which the folder `c` here is a link."""

import re
from collections.abc import Iterable, Sequence
from importlib import resources

import numpy as np

from polaris._errors import NotSupportedError
from polaris.compiler.allocator import round_up
from polaris.compiler.image import Image, Slot
from polaris.executable.layout import Layout
from polaris.frontends.interface import TensorInfo
from polaris.isa.registers import VERSION, config_words

_RUNTIME_FILES = "polaris_runtime.h", "polaris_runtime.c"
_MODEL_FORMAT = 1
_MAX_STEM_CHARACTERS = 100
_MAX_NAME_BYTES = 1024
"""Of a tensor's name. C99 promises strings of only 4,095."""
_WORDS_A_LINE = 8

_HEADER = """\
/* A model for the Polaris core {config}. Written by `polaris compile --c`. */
#ifndef {macro}_H
#define {macro}_H

#include "polaris_runtime.h"

{sizes}

#ifdef __cplusplus
extern "C" {{
#endif

extern const polaris_model {symbol};

#ifdef __cplusplus
}}
#endif

#endif
"""

_SOURCE = """\
/* Written by `polaris compile --c`. */
#include "{symbol}.h"

#if POLARIS_MODEL_FORMAT != {format}
#error "this model and polaris_runtime.h are of different releases: run polaris compile --c again"
#endif

{arrays}
const polaris_model {symbol} = {{
{fields}
}};
"""


def c_files(
    image: Image, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo], name: str
) -> dict[str, str]:
    """The text of the model's two files and the runtime's, by their names."""
    if not image.jobs:
        raise NotSupportedError("the model's outputs have no elements, so there is nothing to run")
    symbol, layout = symbol_for(name), Layout.of(image)
    folder = resources.files("polaris.executable") / "c"
    return {
        f"{symbol}.h": _header(symbol, image, layout),
        f"{symbol}.c": _source(symbol, image, layout, inputs, outputs),
        **{file: (folder / file).read_text("ascii") for file in _RUNTIME_FILES},
    }


def symbol_for(name: str) -> str:
    """A C identifier. Its prefix keeps it clear of keywords, and its files clear of the C library's."""
    spelled = "".join(c if c.isascii() else f"u{ord(c):04x}" for c in name).lower()
    return "_".join(["model", *re.findall("[a-z0-9]+", spelled[:_MAX_STEM_CHARACTERS])])


def _header(symbol: str, image: Image, layout: Layout) -> str:
    sizes = {"ARENA_BYTES": layout.arena_bytes, "CONSTANT_BYTES": layout.constant_bytes}
    for role, slots in (("INPUT", image.inputs), ("OUTPUT", image.outputs)):
        sizes[f"{role}_COUNT"] = len(slots)
        sizes |= {f"{role}_{index}_BYTES": _size_bytes(slot) for index, slot in enumerate(slots)}
    lines = "\n".join(f"#define {symbol.upper()}_{key} {size}u" for key, size in sizes.items())
    return _HEADER.format(config=image.config.name, macro=symbol.upper(), symbol=symbol, sizes=lines)


def _source(
    symbol: str, image: Image, layout: Layout, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]
) -> str:
    constants = _words(image.constants, layout.constant_bytes)
    state = _words(image.state, round_up(len(image.state), 4))
    jobs = [word for job in image.jobs for word in (job.offset, job.size_bytes)]
    tensors = {
        "inputs": [
            (x, slot, layout.inputs + slot.offset) for x, slot in zip(inputs, image.inputs, strict=True)
        ],
        "outputs": [
            (y, slot, layout.outputs + slot.offset) for y, slot in zip(outputs, image.outputs, strict=True)
        ],
    }
    arrays = {
        **{role: ("polaris_tensor", [_tensor(*each) for each in placed]) for role, placed in tensors.items()},
        "jobs": ("uint32_t", _lines(jobs)),
        "state": ("uint32_t", _lines(state)),
        "constants": ("uint32_t", _lines(constants)),
    }

    def pointer(array: str) -> str:
        return f"{symbol}_{array}" if arrays[array][1] else "NULL"  # C has no empty arrays.

    sizes = {
        "input_count": len(inputs),
        "output_count": len(outputs),
        "constant_bytes": layout.constant_bytes,
        "arena_bytes": layout.arena_bytes,
        "state_bytes": 4 * len(state),
        "scratch_offset": layout.scratch,
        "input_offset": layout.inputs,
        "output_offset": layout.outputs,
        "job_count": len(image.jobs),
    }
    places = [word for each in tensors.values() for _, slot, at in each for word in (_size_bytes(slot), at)]
    of_sizes = _mix(1, sizes.values())
    fields = {
        **{array: pointer(array) for array in ("inputs", "outputs")},
        **{field: f"{size}u" for field, size in sizes.items()},
        **{array: pointer(array) for array in ("constants", "state", "jobs")},
        "version": f"{VERSION.pack():#010x}u",
        "config": _braced(config_words(image.config).values()),
        "checksums": _braced([of_sizes, _mix(of_sizes, [*constants, *state, *jobs, *places])]),
    }
    return _SOURCE.format(
        symbol=symbol,
        format=_MODEL_FORMAT,
        arrays="\n".join(_array(symbol, name, *array) for name, array in arrays.items() if array[1]),
        fields="\n".join(f"    {value}, /* {field} */" for field, value in fields.items()),
    )


def _array(symbol: str, name: str, element: str, lines: Sequence[str]) -> str:
    placing = "POLARIS_ALIGNED POLARIS_CONSTANTS_SECTION " if name == "constants" else ""
    body = "".join(f"    {line},\n" for line in lines)
    return f"{placing}static const {element} {symbol}_{name}[] = {{\n{body}}};\n"


def _tensor(info: TensorInfo, slot: Slot, offset: int) -> str:
    scale, zero_point = (info.quant.scale, info.quant.zero_point) if info.quant else (0, 0)
    fields = [
        _string(info.name),
        f"POLARIS_{slot.dtype.name.upper()}",
        f"{len(info.shape)}u",
        _braced(info.shape or [0]),
        f"{scale:.8e}f",
        str(zero_point),
        f"{_size_bytes(slot)}u",
        f"{offset}u",
    ]
    return f"{{{', '.join(fields)}}}"


def _string(text: str) -> str:
    """A literal, in which every byte that could mean something to C is spelled in octal."""
    data = text.encode(errors="replace")[:_MAX_NAME_BYTES]
    return '"' + re.sub(rb"[^\w .:;-]", lambda match: b"\\%03o" % match[0][0], data).decode() + '"'


def _braced(numbers: Iterable[int]) -> str:
    return "{" + ", ".join(f"{number}u" for number in numbers) + "}"


def _lines(words: Sequence[int]) -> list[str]:
    starts = range(0, len(words), _WORDS_A_LINE)
    return [", ".join(f"{word:#010x}" for word in words[at : at + _WORDS_A_LINE]) for at in starts]


def _words(data: bytes, size_bytes: int) -> list[int]:
    return np.frombuffer(data.ljust(size_bytes, b"\0"), "<u4").tolist()


def _size_bytes(slot: Slot) -> int:
    return int(np.prod(slot.shape)) * slot.dtype.itemsize


def _mix(total: int, words: Iterable[int]) -> int:
    """Equals `mix` in `polaris_runtime.c`."""
    for word in words:
        total ^= word
        total ^= (total << 13) & 0xFFFFFFFF
        total ^= total >> 17
        total ^= (total << 5) & 0xFFFFFFFF
    return total

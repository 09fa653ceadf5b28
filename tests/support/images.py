"""Runs what the compiler gives, with none of `Model` between."""

import numpy as np

from polaris import ir
from polaris.compiler.pipeline import Target, compile_graph


def run_image(ctx, image, *calls):
    """The outputs of each call, which is a list of inputs. Whatever the image does not set is noise."""
    runtime, rng = ctx._runtime, np.random.default_rng(0)
    noise = (rng.bytes(size) for size in (image.arena_bytes, image.input_bytes, image.output_bytes))
    contents = [image.constants, next(noise), image.state, *noise]
    with runtime as device:
        bases = [runtime.allocate(len(data)) for data in contents]
        try:
            for base, data in zip(bases, contents, strict=True):
                device.write(base, data)
            return [_call(device, image, bases, inputs) for inputs in calls]
        finally:
            for base in bases:
                runtime.free(base)


def _call(device, image, bases, inputs):
    for slot, array in zip(image.inputs, inputs, strict=True):
        device.write(bases[3] + slot.offset, _converted(slot, array).tobytes())
    device.run([(bases[0] + job.offset, job.size_bytes) for job in image.jobs], bases=bases)
    stored = device.read(bases[4], image.output_bytes)
    return [
        _converted(slot, np.ndarray(slot.shape, slot.dtype, stored, slot.offset)) for slot in image.outputs
    ]


def _converted(slot, array):
    return slot.conversion.of_array(array) if slot.conversion else array


def run_graph(ctx, build, *arrays):
    """The node or nodes that `build` makes of an input for each array, as the core computes them."""
    inputs = [ir.input(array.shape, array.dtype) for array in arrays]
    built = build(*inputs)
    graph = ir.Graph.of(inputs, [built] if isinstance(built, ir.Node) else list(built))
    (outputs,) = run_image(ctx, compile_graph(graph, Target.benchmark(ctx.config)), arrays)
    return outputs[0] if isinstance(built, ir.Node) else outputs

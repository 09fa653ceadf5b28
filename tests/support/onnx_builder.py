"""Builds small ONNX models, and runs them on ONNX Runtime, which is their judge."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

CONTRIB = "com.microsoft."


class Builder:
    """Tensors are names. An array or a number that is given for one becomes an initializer."""

    def __init__(self, opset=21, seed=0):
        self.opset, self.rng = opset, np.random.default_rng(seed)
        self.nodes, self.initializers, self.inputs, self.arrays = [], [], [], []

    def input(self, array, axes=None):
        name, kind = f"x{len(self.inputs)}", helper.np_dtype_to_tensor_dtype(array.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, kind, array.shape if axes is None else axes))
        self.arrays.append(array)
        return name

    def floats(self, *shape, size=1.0):
        return (self.rng.standard_normal(shape) * size).astype(np.float32)

    def codes(self, *shape, dtype=np.int8):
        return self.rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape, dtype)

    def __call__(self, operator, *inputs, outputs=1, name=None, **attributes):
        results = [f"t{len(self.nodes)}_{at}" for at in range(outputs)]
        domain, _, kind = operator.rpartition(".")
        names = [self._name(x) for x in inputs]
        self.nodes.append(helper.make_node(kind, names, results, name, domain=domain, **attributes))
        return results if outputs > 1 else results[0]

    def real(self, *shape, scale=0.05, zero=3, dtype=np.int8):
        """An input of random bytes, dequantized."""
        return self("DequantizeLinear", self.input(self.codes(*shape, dtype=dtype)), scale, dtype(zero))

    def weights(self, *shape, scale=0.01, zero=0, axis=None, dtype=np.int8):
        """Dequantized constants. With `axis`, each of its indices has a scale, and `zero` may be a list."""
        count = () if axis is None else shape[axis]
        scales = np.float32(scale) * self.rng.uniform(0.5, 1, count).astype(np.float32)
        zeros = np.broadcast_to(np.array(zero, dtype), count)
        return self("DequantizeLinear", self.codes(*shape, dtype=dtype), scales, zeros, axis=axis or 0)

    def stored(self, x, scale, zero=-5, dtype=np.int8):
        return self("QuantizeLinear", x, scale, dtype(zero))

    def requantized(self, x, scale, zero=-5, dtype=np.int8):
        return self("DequantizeLinear", self.stored(x, scale, zero, dtype), scale, dtype(zero))

    def model(self, *outputs):
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, results, self.initializers)
        domains = sorted({node.domain for node in self.nodes} - {""})
        opsets = [helper.make_opsetid("", self.opset), *(helper.make_opsetid(name, 1) for name in domains)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def contents(self, *outputs):
        return self.model(*outputs).SerializeToString()

    def _name(self, x):
        if x is None or isinstance(x, str):
            return x or ""
        array = np.asarray(x)
        if array.dtype == np.float64 and not isinstance(x, np.ndarray):
            array = array.astype(np.float32)
        self.initializers.append(numpy_helper.from_array(array, f"c{len(self.initializers)}"))
        return self.initializers[-1].name


def judge(contents, arrays):
    """ONNX Runtime's outputs, with its graph optimizations off."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(contents, options, providers=["CPUExecutionProvider"])
    return session.run(None, {x.name: array for x, array in zip(session.get_inputs(), arrays, strict=True)})

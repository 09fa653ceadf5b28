"""The rule for each operator. Importing this package puts them all in the registry."""

from polaris.frontends.onnx.operators import (  # noqa: F401
    activations,
    arithmetic,
    arrange,
    convolution,
    dynamic,
    indexing,
    normalizing,
    pooling,
    products,
    qoperators,
    quantizing,
    recurrent,
    reduce,
    resizing,
    sequences,
    subgraphs,
)

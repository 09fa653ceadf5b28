"""The functions of the Polaris C API, as methods that `Context` inherits."""

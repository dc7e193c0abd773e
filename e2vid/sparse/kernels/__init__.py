"""The numba side of `e2vid.sparse.tuned`. Kernels check no bounds: their callers do."""

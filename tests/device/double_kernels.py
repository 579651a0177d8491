"""CuPy's two kernel classes, which run their C on the CPU."""

import c_on_cpu
import double_arrays as arrays
import numpy as np
from double_arrays import counts, fresh, host, ndarray


def _parsed(text):
    """Each parameter's name, type and whether it is raw."""
    found = [(words[-1], words[-2], words[0] == "raw") for words in map(str.split, text.split(","))]
    if any(name == "i" for name, _, _ in found):
        raise ValueError("Can not use 'i' as a parameter name")
    return found


def _typed(parameters, args):
    """The dtype of each parameter, and of each placeholder. An array's must be exactly that."""
    arrays.require_operands(args)
    chosen = {}
    for (name, kind, _), arg in zip(parameters, args, strict=False):
        if isinstance(arg, ndarray):
            expected = chosen.setdefault(kind, arg.dtype) if len(kind) == 1 else np.dtype(kind)
            if arg.dtype != expected:
                raise TypeError(f"Type is mismatched. {name} {arg.dtype} {expected}")
    return [chosen[kind] if len(kind) == 1 else np.dtype(kind) for _, kind, _ in parameters], chosen


def _loop_shape(parameters, args):
    pairs = zip(parameters, args, strict=False)
    shapes = [x.shape for (_, _, raw), x in pairs if isinstance(x, ndarray) and not raw]
    if not shapes:
        raise ValueError("Loop size is undecided.")
    return np.broadcast_shapes(*shapes)


def _vectors(parameters, args, dtypes, shape):
    return {
        name: np.array(host(x) if raw else np.broadcast_to(host(x), shape), dtype).ravel()
        for (name, _, raw), x, dtype in zip(parameters, args, dtypes, strict=False)
    }


class ElementwiseKernel:
    __module__ = "cupy"

    def __init__(self, in_params, out_params, operation, name="kernel", *, preamble=""):
        assert name.isidentifier() and name.isascii()
        self._inputs, self._outputs = _parsed(in_params), _parsed(out_params)
        self.operation, self.name, self.preamble = operation, name, preamble

    def __call__(self, *args):
        parameters, count = self._inputs + self._outputs, len(self._inputs)
        if len(args) not in (count, len(parameters)):
            raise TypeError(f"Wrong number of arguments for {self.name!r}")
        (dtypes, placeholders), shape = _typed(parameters, args), _loop_shape(parameters, args)
        outputs = args[count:] or [fresh(np.zeros(shape, dtype)) for dtype in dtypes[count:]]
        for output in outputs:
            if output.shape != shape:
                raise ValueError("Out shape is mismatched")
            for source in args[:count]:
                arrays.require_apart(output, source)
        counts["operations"] += 1
        values = _vectors(parameters, [*args[:count], *outputs], dtypes, shape)
        written, raw = [x[0] for x in self._outputs], [x[0] for x in parameters if x[2]]
        c_on_cpu.run(self.operation, self.preamble, values, written, raw, placeholders)
        for name, output in zip(written, outputs, strict=True):
            host(output)[...] = values[name].reshape(shape)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)


class ReductionKernel:
    __module__ = "cupy"

    def __init__(
        self,
        in_params,
        out_params,
        map_expr,
        reduce_expr,
        post_map_expr,
        identity,
        name="reduce_kernel",
        reduce_type=None,
        *,
        preamble="",
    ):
        self._inputs, (self._output,) = _parsed(in_params), _parsed(out_params)
        self.map_expr, self.reduce_expr, self.post_map_expr = map_expr, reduce_expr, post_map_expr
        self.identity, self.name, self.preamble = identity, name, preamble
        self._dtype = c_on_cpu.DTYPES[reduce_type]

    def _evaluated(self, expression, size, **values):
        values["result"] = np.zeros(size, self._dtype)
        c_on_cpu.run(f"result = {expression};", self.preamble, values, ["result"])
        return values["result"]

    def __call__(self, *args, axis=None, keepdims=False):
        dtypes, _ = _typed([*self._inputs, self._output], args)
        shape = _loop_shape(self._inputs, args)
        axes = np.lib.array_utils.normalize_axis_tuple(
            range(len(shape)) if axis is None else axis, len(shape)
        )
        counts["operations"] += 1
        values = _vectors(self._inputs, args, dtypes, shape)
        terms = self._evaluated(self.map_expr, int(np.prod(shape)), **values).reshape(shape)
        kept = [extent for k, extent in enumerate(shape) if k not in axes]
        width, length = int(np.prod(kept)), int(np.prod([shape[k] for k in axes]))
        start = self._evaluated(self.identity, width)
        rows = np.vstack([start, np.moveaxis(terms, axes, range(len(axes))).reshape(length, width)])
        while half := len(rows) // 2:  # A tree, as on the device.
            a, b = rows[:half].ravel(), rows[half : 2 * half].ravel()
            joined = self._evaluated(self.reduce_expr, a.size, a=a, b=b).reshape(half, width)
            rows = np.vstack([joined, rows[2 * half :]])
        values = {"a": rows[0].copy(), self._output[0]: np.zeros(width, dtypes[-1])}
        c_on_cpu.run(f"{self.post_map_expr};", self.preamble, values, [self._output[0]])
        full = [1 if k in axes else extent for k, extent in enumerate(shape)]
        return fresh(values[self._output[0]].reshape(full if keepdims else kept))

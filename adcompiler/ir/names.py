"""Name each temporary after what it holds, in case it has to be printed as a variable.

A temporary is described by how it is made, if that is short: ``cos_theta``, ``half_dt``, ``p0``,
``x_minus_mean``. Otherwise it is named after its part in the statement that uses it. So in

    force = scale * (1 - cut * expit(t - onset)) / np.sum(y)

the temporaries are ``t_minus_onset``, ``expit_t``, ``force_factor``, ``force_numerator`` and
``sum_y``. The names are given before differentiation, so that ``d_sum_y`` follows from them.
"""

from __future__ import annotations

import operator
from typing import Self

from adcompiler.ir import ops
from adcompiler.ir.nodes import NONE, Const, Function, Hint, Op, Operand, Var, producer, variables
from adcompiler.ir.types import Array, List, Scalar, Shape, has_kind

LONGEST = 24  # characters of a description
_ALIASES = {"subtract": "sub", "multiply": "mul", "divide": "truediv", "negative": "neg"}
_ALIASES |= {"power": "pow", "absolute": "abs", "fabs": "abs", "conjugate": "conj"}
_ALIASES |= {"times": "mul", "matmul": "mul", "matmul_times": "mul", "select": "where"}
_ALIASES |= {"less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge"}
_ALIASES |= {"equal": "eq", "not_equal": "ne", "logical_not": "not_", "invert": "not_"}
_ALIASES |= {"logical_and": "and_", "logical_or": "or_", "concatenate": "joined"}
_ALIASES |= {"over": "truediv", "quotient": "truediv"}
_BINARY = {
    **{"add": "{}_plus_{}", "sub": "{}_minus_{}", "mul": "{}_{}", "truediv": "{}_over_{}"},
    **{"pow": "{}_to_{}", "floordiv": "{}_div_{}", "mod": "{}_mod_{}"},
    **{"lt": "{}_below_{}", "le": "{}_up_to_{}", "gt": "{}_above_{}", "ge": "{}_reaches_{}"},
    **{"eq": "{}_is_{}", "ne": "{}_is_not_{}", "and_": "{}_and_{}", "or_": "{}_or_{}"},
    **{"min": "min_{}_{}", "max": "max_{}_{}", "minimum": "min_{}_{}", "maximum": "max_{}_{}"},
}
# By function and operands, where None is the one that is named.
_IDIOMS: dict[tuple[object, ...], str] = {
    **{("mul", 0.5, None): "half_{}", ("mul", None, 0.5): "half_{}"},
    **{("mul", 2, None): "twice_{}", ("mul", None, 2): "twice_{}"},
    **{("truediv", None, 2): "half_{}", ("floordiv", None, 2): "half_{}"},
    **{("truediv", 1, None): "inverse_{}", ("pow", None, 0.5): "sqrt_{}"},
    **{("pow", None, 2): "{}_squared", ("pow", None, 3): "{}_cubed"},
    **{("add", 1, None): "one_plus_{}", ("sub", 1, None): "one_minus_{}"},
    **{("lt", None, 0): "{}_is_negative", ("gt", None, 0): "{}_is_positive"},
    **{("eq", None, 0): "{}_is_zero", ("ne", None, 0): "{}_is_nonzero"},
}
_WITH_ITSELF = {"mul": "{}_squared", "add": "twice_{}", "ne": "{}_is_nan", "eq": "{}_is_number"}
# What each operand is to the operation, and what its result is.
_ROLES = {
    **{"add": ("term", "term"), "sub": ("term", "term"), "mul": ("factor", "factor")},
    **{"truediv": ("numerator", "denominator"), "pow": ("base", "exponent")},
    **{"exp": ("exponent",), "sqrt": ("radicand",), "sum": ("terms",), "joined": ("part",) * 9},
    "where": ("condition", "if_true", "if_false"),
}
_NOUNS = {"add": "total", "sub": "difference", "mul": "product", "truediv": "ratio", "pow": "power"}
_NOUNS |= {"where": "choice", "mod": "remainder", "floordiv": "quotient", "sum": "total"}
_CASTS = {"float", "int", "bool", "complex", "float64", "float32", "int64", "uint64", "asarray"}


class Label(str):
    """A name of the user's. Each variable has its own, so identity tells equal names apart."""


class DerivativeName(str):
    """``d_`` and another name, which it follows: if ``w`` becomes ``w_2``, it becomes ``d_w_2``."""

    primal: str

    @classmethod
    def of(cls, primal: str) -> Self:
        name = cls(f"d_{primal}")
        name.primal = primal
        return name


class DerivativeHint(DerivativeName, Hint):
    """The same for a temporary."""


def label_variables(function: Function) -> Function:
    for block in function.body.all_blocks():
        for var in block.definitions():
            if type(var.name) is str:
                var.name = Label(var.name)
    return function


def suggest_names(function: Function) -> Function:
    """Give a ``Hint`` to each variable that has no name, except the function's results."""
    operations = list(function.body.walk())
    returned = set(variables(function.body.results))
    for op in operations:
        for result in op.results:
            if result.name is None and result not in returned:
                described = _description(op, result)
                result.name = Hint(described) if described and len(described) <= LONGEST else None
    _name_by_use(function, operations, returned)
    return function


def _verb(op: Op) -> str:
    name = getattr(getattr(op, "function", None), "__name__", "").strip("<>").lstrip("_")
    return _ALIASES.get(name, name)


def _word(operand: Operand) -> str | None:
    """Its name, or for a small whole number its digits."""
    if isinstance(operand, Const) and has_kind(operand.type, "iuf"):
        return str(int(operand.value)) if operand.value in range(1000) else None
    return operand.name if isinstance(operand, Var) else None


def _subject(operand: Operand, depth: int = 4) -> str | None:
    """The name of the value, or of the one that it is a multiple, a part or the like of."""
    name, op = getattr(operand, "name", None), producer(operand)
    if op is None or op.blocks or not depth or (name and name.count("_") < 2):
        return name
    if isinstance(op, ops.GetRow | ops.Pop):  # The name of a tape says nothing of its rows.
        return name
    sources = op.args[:1] if isinstance(op, ops.Keyed | ops.View) else list(variables(op.args))
    is_temporary = isinstance(operand, Var) and operand.is_temporary
    has_one_source = is_temporary and len(set(sources)) == 1
    return (_subject(sources[0], depth - 1) if has_one_source else None) or name


def _is_derivative(operand: Operand, depth: int = 4) -> bool:
    """Whether it is a tangent or a cotangent, going by its name or by those of its operands."""
    if not isinstance(operand, Var) or not has_kind(operand.type, "fc"):
        return False
    if operand.name or not (depth and operand.op):
        return (operand.name or "").startswith("d_")
    return any(_is_derivative(x, depth - 1) for x in operand.op.args)


def _description(op: Op, result: Var) -> str | None:
    if op.blocks or not op.args:
        return None
    if isinstance(op, ops.Extent):
        shape = producer(op.args[0])
        array = _word(shape.args[0]) if isinstance(shape, ops.ShapeOf) else None
        axes = ("rows", "columns") if op.args[0].type == Shape(2) else ()
        if array and op.axis < len(axes):
            return f"{array}_{axes[op.axis]}"
        return array and (f"{array}_extent{op.axis}" if op.axis else f"len_{array}")
    first, verb = _word(op.args[0]), _verb(op)
    if isinstance(op, ops.Residual) and (name := _python_result(op, verb)):
        return name
    if op.derivative and any(_is_derivative(x) for x in op.args):
        if not isinstance(op, ops.Keyed | ops.View | ops.ShapeOf | ops.GetRow):
            return None  # It would look like the derivative of something else.
    if isinstance(op, ops.Map | ops.Contract) and verb in _BINARY and len(op.args) == 2:
        return _binary(op, verb)
    if isinstance(op, ops.Map | ops.Call) and verb and not isinstance(op, ops.Assemble):
        if verb in _CASTS:
            return first
        if verb in ("neg", "not_"):
            return first and f"{verb.rstrip('_')}_{first}"
        subject = next(map(_subject, variables(op.args[verb == "where" :])), None)
        return subject and f"{'chosen' if verb == 'where' else verb}_{subject}"
    if first is None or not isinstance(op.args[0], Var):
        return None
    if isinstance(op, ops.Keyed):
        return _part(first, op.key)
    if isinstance(op, ops.GetRow):
        return _part(first, tuple(op.args[1:]))
    if isinstance(op, ops.Fetch):
        return op.step if isinstance(op.step, str) else f"{first}_{op.step}"
    forms: dict[type, str] = {
        **{ops.ShapeOf: "{}_shape", ops.Length: "len_{}", ops.Transpose: "{}_T"},
        **{ops.Reshape: "reshaped_{}", ops.Ravel: "flat_{}", ops.Broadcast: "broadcast_{}"},
        **{ops.Copy: "{}_copy", ops.CopyList: "{}_copy", ops.Bind: "{}", ops.Detach: "{}"},
    }
    return forms.get(type(op), "").format(first)


def _python_result(op: ops.Residual, verb: str) -> str | None:
    """``table.values`` is ``values``, with or without a guard or a call around it."""
    key = op.positional[1] if verb in ("getattr", "getitem") else None
    if isinstance(key, str) and key.isidentifier():
        return key.strip("_")
    first = _word(op.args[0])
    if verb == "getitem":
        return first and f"{first}_item"
    return first if verb.startswith("expect") or verb in ("call", "list", "tuple") else None


def _binary(op: Op, verb: str) -> str | None:
    words = [_word(x) for x in op.args]
    pattern = [x.value if isinstance(x, Const) else None for x in op.args]
    named = [word for word, x in zip(words, op.args, strict=True) if isinstance(x, Var)]
    if not named or None in named:
        return None
    if op.args[0] is op.args[1] and verb in _WITH_ITSELF:
        return _WITH_ITSELF[verb].format(*named)
    if (verb, *pattern) in _IDIOMS:
        return _IDIOMS[verb, *pattern].format(*named)
    if any(str(word).count("_") > 1 for word in named):
        return None
    if verb == "mul" and len(named) == 1:
        return f"scaled_{named[0]}"
    if None in words or isinstance(op.args[0], Const):
        return None
    if len(set(words)) == 1:
        return None
    is_compound = any(isinstance(x.op, ops.Map) and x.is_temporary for x in variables(op.args))
    return None if is_compound else _BINARY[verb].format(*words)


def _part(array: str, key: ops.Key) -> str:
    """``x0``, ``x_i``, ``x_last``, ``x_inner``, ``x_column``."""
    used = [item for item in key if item != ops.Slice() and item is not None]
    if not used:
        return f"{array}_{'row' if key[0] is None else 'column'}" if key else array
    words = []
    for item in used:
        if isinstance(item, ops.Slice):
            from_start, to_end, is_dense = (bound == NONE for bound in item)
            ends = {(True, False): "head", (False, True): "tail", (False, False): "inner"}
            words.append(ends.get((from_start, to_end), "part") if is_dense else "stepped")
        else:
            words.append("last" if item == Const(-1) else _word(item) or "at")
    suffix = "_".join(dict.fromkeys(words) if isinstance(used[0], ops.Slice) else words)
    if suffix.isdigit():  # Not x_2, which is the second variable called x.
        return f"{array}_at_{suffix}" if array == "t" or array[-1].isdigit() else array + suffix
    is_plain = "at" not in words and len(array) + len(suffix) < LONGEST
    return f"{array}_{suffix}" if is_plain else f"{array}_item"


def _name_by_use(function: Function, operations: list[Op], returned: set[Var]) -> None:
    """Work back from each named variable through the temporaries that make it."""
    targets: dict[Var, str] = {}  # the variable that a temporary ends up in
    roles: dict[Var, str] = {}
    for op in reversed(operations):
        for source, destination in ops.flows(op):
            if isinstance(source, Var) and (name := destination.name or source.name):
                destination.name = destination.name or Hint(name)
                source.name = source.name or Hint(name)
        written = op.args[0] if op.writes else next(iter(op.results), None)
        target = None
        if isinstance(written, Var) and not isinstance(producer(written), ops.NewTape):
            is_own = op.writes or op.derivative or not written.is_temporary
            target = (written.name if is_own else None) or targets.get(written)
        for place, arg in enumerate(op.args):
            if isinstance(arg, Var) and arg.name is None and arg not in returned:
                arg.name = _helper_that_gave(arg, op)
            if isinstance(arg, Var) and (target or arg not in targets):
                targets[arg], roles[arg] = target or "", _role(op, place)
    for block in function.body.all_blocks():
        for var in block.definitions():
            if var.name is None and var not in returned:
                part = roles.get(var) or _noun(var)
                target = targets.get(var, "").removesuffix(f"_{part}")
                if part.endswith("_argument") and not _is_derivative(var):
                    target = ""
                elif target.startswith("d_") and not _is_derivative(var):
                    target, part = target[2:], "slope" if part == "factor" else part
                elif target.startswith("d_"):
                    target, part = target.removesuffix("_term"), "term"
                var.name = Hint(f"{target}_{part}" if 0 < len(target) <= LONGEST else part)


def _helper_that_gave(value: Var, user: Op) -> Hint | None:
    """The name of the inlined helper whose result it is."""
    made = value.op.origin if value.op and not value.op.derivative else None
    if made is None or made.caller is None or user.origin is None:
        return None
    name = made.position.function.rpartition(".")[2]
    is_returned = made.position.text.lstrip().startswith("return ")
    has_left = all(at.function != made.position.function for at in user.origin)
    return Hint(name) if is_returned and has_left and name[:1].isalpha() else None


def _role(op: Op, place: int) -> str:
    if isinstance(op, ops.Write) and place == len(op.args) - 1:
        return "term" if isinstance(op, ops.Accumulate) else "entry"
    if isinstance(op, ops.Keyed | ops.GetRow | ops.SetRow) and place:
        is_index = isinstance(op, ops.Keyed) or place == 1
        return ("mask" if has_kind(op.args[place].type, "b") else "index") if is_index else ""
    if isinstance(op, ops.Loop) and place < 3:
        return ("start", "stop", "step")[place]
    if isinstance(op, ops.Assemble):
        return "entry"
    if len(op.args) == 2 and op.args[0] is op.args[1]:
        return ""
    roles = _ROLES.get(_verb(op), ())
    if roles or not isinstance(op, ops.Map) or _verb(op) in (*_BINARY, *_CASTS, "neg", "not_"):
        return roles[place] if place < len(roles) else ""
    return f"{_verb(op)}_argument"


def _noun(var: Var) -> str:
    if isinstance(var.type, Shape | List):
        return "shape" if isinstance(var.type, Shape) else "rows"
    if has_kind(var.type, "b"):
        return "condition" if isinstance(var.type, Scalar) else "mask"
    if isinstance(var.op, ops.Allocate):
        return "buffer"
    if isinstance(var.op, ops.Extent | ops.Length):
        return "length"
    if has_kind(var.type, "iu"):
        return "indices" if isinstance(var.type, Array) else "index"
    verb = _verb(var.op) if var.op else ""
    if getattr(var.op, "function", None) is operator.neg or verb in _CASTS:
        verb = ""
    return _NOUNS.get(verb, verb) or ("array" if isinstance(var.type, Array) else "item")

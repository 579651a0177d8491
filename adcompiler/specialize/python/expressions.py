"""Abstract interpretation of expressions and assignment targets."""

from __future__ import annotations

import builtins
import copy
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, singledispatch
from typing import Any, Generic, Self, TypeVar

from adcompiler.errors import Origin, UntypableError
from adcompiler.ir import surface as s
from adcompiler.ir.nodes import FALSE, TRUE, Const, Hint, Operand, Var
from adcompiler.objects.libraries import is_library_file
from adcompiler.specialize.core import arms, control, residual
from adcompiler.specialize.core.binding import arity
from adcompiler.specialize.core.context import Context, Scope
from adcompiler.specialize.core.hints import RunTimeAt
from adcompiler.specialize.core.inputs import is_library
from adcompiler.specialize.core.values import (
    UNBOUND,
    Closure,
    Definition,
    Record,
    Slot,
    Tuple,
    Value,
    constant,
)
from adcompiler.specialize.datamodel import stores
from adcompiler.specialize.datamodel.iteration import (
    Consumer,
    Generated,
    for_each,
    in_place_of,
    lazy,
    spread,
    unpack,
)
from adcompiler.specialize.python import exceptions
from adcompiler.specialize.python.dicts import keywords_in
from adcompiler_rules.stdlib.builtins import tuples

_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "is": operator.is_,
    "is not": operator.is_not,
}


def _only_starred(call: s.Call) -> s.Expr | None:
    """The ``rows`` of ``f(*rows)``."""
    is_alone = len(call.args) == 1 and not call.keywords
    return call.args[0].value if is_alone and isinstance(call.args[0], s.Starred) else None


T = TypeVar("T")


class ByNode(Generic[T]):
    """Like ``singledispatchmethod``, whose wrapper costs more to make than most nodes to visit."""

    def __init__(self, default: Callable[[Any, Any], T]) -> None:
        self._method = singledispatch(default)
        self.register = self._method.register

    def __get__(self, instance: Any, owner: Any = None) -> Callable[[Any], T]:
        return lambda node: self._method.dispatch(type(node))(instance, node)


class Evaluator:
    """One inlined call: its variables, and the meaning of expressions over them."""

    def __init__(self, context: Context, definition: Definition, function: s.Function) -> None:
        self.context, self.namespace = context, definition.namespace
        self.scope = Record(Scope)
        self.start = function.position
        self.caller, self.call_site = context.builder.origin, context.site
        # A rule's lines and names mean nothing to the user, who sees the call's instead.
        self.in_library = is_library(self.namespace)
        code = definition.code
        self.names: dict[str, Slot] = {name: (self.scope, name) for name in function.local_names}
        self.private_slots = [
            self.names[x] for x in sorted(self.names) if x not in code.co_cellvars
        ]
        self.names.update(zip(code.co_freevars, definition.cells, strict=True))

    @contextmanager
    def at(self, node: s.Node) -> Iterator[None]:
        context = self.context
        before = context.builder.origin, context.site
        if not self.in_library:
            context.builder.origin = Origin(node.position, self.caller, step=context.step)
        context.site = (node, self.call_site)
        try:
            yield
        except UntypableError as error:
            error.origin = error.origin or context.builder.origin
            raise
        finally:
            context.builder.origin, context.site = before

    def evaluate(self, node: s.Expr) -> Value:
        with self.at(node):
            return self._evaluate_node(node)

    def test(self, node: s.Expr) -> Operand:
        """The truth of an expression. Only that is joined, so ``x and x > 1`` has a type."""
        context = self.context
        if not isinstance(node, s.Logical):
            value = self.evaluate(node)
            with self.at(node):
                return context.compute(operator.truth, value)
        right = partial(self.test, node.right)
        paths = (right, lambda: FALSE) if node.kind == "and" else (lambda: TRUE, right)
        return context.compute(bool, control.branch(context, self.test(node.left), *paths))

    def branch(
        self, node: s.If | s.Conditional, then: control.Arm, otherwise: control.Arm
    ) -> Value:
        """A library's arms are never left out: the user's data decides which of them run."""
        if is_library_file(self.start.file):
            return control.branch(self.context, self.test(node.test), then, otherwise)
        return arms.profiled_branch(self.context, node, self.test(node.test), then, otherwise)

    def operate(self, function: Any, *args: Value) -> Value:
        """An operation that the code itself asks for, and so may catch the exception of."""
        exceptions.throw_if_certain(self.context, function, args)
        return self.context.apply(function, *args)

    def _spread(self, nodes: Sequence[s.Expr], total: int | None = None) -> list[Value]:
        """``total`` is how many values there should be."""
        values: list[Value] = []
        fixed = sum(not isinstance(node, s.Starred) for node in nodes)
        wanted = total - fixed if total and total >= len(nodes) == fixed + 1 else None
        for node in nodes:
            if isinstance(node, s.Starred):
                values += spread(self.context, self.evaluate(node.value), wanted)
            else:
                values.append(self.evaluate(node))
        return values

    def _entries(self, node: s.Expr) -> dict[Any, Value]:
        return keywords_in(self.context, self.evaluate(node))

    # Targets

    def assign(self, target: s.Expr, value: Value) -> None:
        context = self.context
        if isinstance(target, s.Name):
            self._name(value, target.name)
            if target.name in self.names:
                context.write(*self.names[target.name], value)
            else:
                stores.store_global(context, self.namespace, target.name, value)
        elif isinstance(target, s.Display):
            self._unpack_into(target.items, value)
        else:
            _, store, owner, key = self.place(target)
            if isinstance(target, s.Attribute):
                self._name(value, target.name)
            elif isinstance(target, s.Item) and isinstance(owner, Record):
                self._name_item(value, target)
            context.apply(store, owner, key, value)

    def _name(self, value: Value, name: str) -> None:
        if not (isinstance(value, Var) and name.isidentifier()):
            return
        if self.in_library:  # Its shortest names, such as ``a`` and ``out``, would say nothing.
            value.name = value.name or (Hint(name.strip("_")) if len(name) > 3 else None)
        else:
            source = self.context.inputs.leaves.get(value)
            is_numbered = source is not None and (value.name or "").endswith(f"_{source.step}")
            if value.is_temporary or is_numbered:
                value.name = name

    def _name_item(self, value: Value, target: s.Item) -> None:
        """What is stored in ``flows[reach]`` is ``flows_reach``, and in ``p["gain"]`` ``gain``."""
        if isinstance(target.key, s.Constant) and isinstance(target.key.value, str):
            self._name(value, target.key.value)
        elif isinstance(target.owner, s.Name) and isinstance(target.key, s.Name):
            self._name(value, f"{target.owner.name}_{target.key.name}")

    def _unpack_into(self, targets: Sequence[s.Expr], value: Value) -> None:
        stars = [place for place, target in enumerate(targets) if isinstance(target, s.Starred)]
        if stars:
            items = self._around_star(value, stars[0], len(targets) - stars[0] - 1)
        else:
            items = unpack(self.context, value, len(targets))
        for target, item in zip(targets, items, strict=True):
            self.assign(target.value if isinstance(target, s.Starred) else target, item)

    def _around_star(self, value: Value, before: int, after: int) -> list[Value]:
        """The first and the last items, with a list of the others between them."""
        context = self.context
        items = value if isinstance(value, Tuple) else context.apply(list, value)
        enough = context.apply(operator.ge, context.apply(len, items), Const(before + after))
        context.check(enough, ValueError, "not enough values to unpack")
        ends = [context.apply(operator.getitem, items, Const(k)) for k in range(-after, before)]
        middle = context.apply(operator.getitem, items, constant(slice(before, -after or None)))
        rest = context.new_list(middle.parts) if isinstance(middle, Tuple) else middle
        return [*ends[after:], rest, *ends[:after]]

    def place(self, target: s.Expr) -> tuple[Any, Any, Value, Value]:
        """The functions that load and store an attribute or item, and their first two arguments."""
        if isinstance(target, s.Attribute):
            return getattr, setattr, self.evaluate(target.owner), Const(target.name)
        assert isinstance(target, s.Item)
        owner = self.evaluate(target.owner)
        return operator.getitem, operator.setitem, owner, self.evaluate(target.key)

    # Expressions

    @ByNode
    def _evaluate_node(self, node: s.Expr) -> Value:
        reason = (
            node.reason if isinstance(node, s.Unsupported) else "a value is sent to a generator"
        )
        raise UntypableError(reason)

    @_evaluate_node.register
    def _constant(self, node: s.Constant) -> Value:
        return constant(node.value)

    @_evaluate_node.register
    def _variable(self, node: s.Name) -> Value:
        if node.name in self.names:
            return self.context.read(*self.names[node.name])
        for namespace in self.namespace, vars(builtins):
            value = self.context.read_global(namespace, node.name, not self.in_library)
            if value != UNBOUND:
                return value
        raise UntypableError(f"the name {node.name} is not defined")

    @_evaluate_node.register
    def _load(self, node: s.Attribute | s.Item) -> Value:
        load, _, owner, key = self.place(node)
        return self.operate(load, owner, key)

    @_evaluate_node.register
    def _operation(self, node: s.Operation) -> Value:
        if node.function is operator.not_:
            return self.context.apply(operator.not_, self.test(node.operands[0]))
        return self.operate(node.function, *map(self.evaluate, node.operands))

    @_evaluate_node.register
    def _call(self, node: s.Call) -> Value:
        if self.context.leaves_python and isinstance(node.callee, s.Attribute):
            return self._method_call(node, node.callee, [self.evaluate(node.callee.owner)])
        return self._called(self.evaluate(node.callee), node)

    def _method_call(self, node: s.Call, method: s.Attribute, owners: Sequence[Value]) -> Value:
        """The methods of several classes have no join, but their results may."""
        again = partial(self._method_call, node, method)
        if (result := residual.by_class(self.context, owners, again)) is not None:
            return result
        with self.at(method):
            callee = self.operate(getattr, *owners, Const(method.name))
        return self._called(callee, node)

    def _called(self, callee: Value, node: s.Call) -> Value:
        if callee == Const(zip) and (rows := _only_starred(node)) is not None:
            return self._transposed(self.evaluate(rows))
        args = self._spread(node.args, None if node.keywords else arity(callee))
        kwargs: dict[str, Value] = {}
        for name, value in node.keywords:
            new = self._entries(value) if name is None else {name: self.evaluate(value)}
            if new.keys() & kwargs.keys():
                raise UntypableError("a keyword is given twice")
            kwargs |= new
        if isinstance(callee, Const) and not kwargs:
            exceptions.throw_if_certain(self.context, callee.value, args)
        return self.context.call(callee, args, kwargs)

    def _transposed(self, rows: Value) -> Value:
        context = self.context
        if (resort := RunTimeAt(context.site)) in context.hints.last_resorts:
            return context.apply(tuples.transposed, rows)
        with context.hints.wishing(resort):
            return context.apply(zip, *spread(context, rows))

    @_evaluate_node.register
    def _display(self, node: s.Display) -> Value:
        if node.kind is set:
            return self.context.apply(set, Tuple(tuple(self._spread(node.items))))
        if node.kind is tuple:
            return Tuple(tuple(self._spread(node.items)))
        if not any(isinstance(item, s.Starred) for item in node.items):
            return self.context.new_list(map(self.evaluate, node.items))
        result = self.context.new_list([])
        for item in node.items:
            if isinstance(item, s.Starred):
                self.context.apply(list.extend, result, self.evaluate(item.value))
            else:
                self.context.apply(list.append, result, self.evaluate(item))
        return result

    @_evaluate_node.register
    def _dict(self, node: s.DictDisplay) -> Value:
        pairs: list[Value] = []
        for key, value in node.items:
            if key is None:
                pairs += (Tuple((constant(k), x)) for k, x in self._entries(value).items())
            else:
                pairs.append(Tuple((self.evaluate(key), self.evaluate(value))))
        return self.context.call_unmarked(dict, Tuple(tuple(pairs)))

    @_evaluate_node.register
    def _conditional(self, node: s.Conditional) -> Value:
        then, otherwise = (partial(self.evaluate, arm) for arm in (node.then, node.otherwise))
        return self.branch(node, then, otherwise)

    @_evaluate_node.register
    def _logical(self, node: s.Logical) -> Value:
        return self._short_circuit(
            node.kind, self.evaluate(node.left), partial(self.evaluate, node.right)
        )

    def _short_circuit(self, kind: str, left: Value, right: Callable[[], Value]) -> Value:
        paths = (right, lambda: left) if kind == "and" else (lambda: left, right)
        return control.branch(self.context, self.context.compute(operator.truth, left), *paths)

    @_evaluate_node.register
    def _compare(self, node: s.Compare) -> Value:
        return self._chain(self.evaluate(node.first), node.rest)

    def _chain(self, left: Value, rest: Sequence[tuple[s.Comparison, s.Expr]]) -> Value:
        (symbol, node), apply = rest[0], self.context.apply
        right = self.evaluate(node)
        if isinstance(node, s.Constant) and isinstance(node.value, frozenset):
            right = constant(tuple(sorted(node.value, key=repr)))
        if symbol in _COMPARISONS:
            result = self.operate(_COMPARISONS[symbol], left, right)
        else:
            result = apply(operator.contains, right, left)
            result = result if symbol == "in" else apply(operator.not_, result)
        if len(rest) == 1:
            return result
        return self._short_circuit("and", result, partial(self._chain, right, rest[1:]))

    @_evaluate_node.register
    def _named(self, node: s.Named) -> Value:
        value = self.evaluate(node.value)
        self.assign(s.Name(node.name, position=node.position), value)
        return value

    @_evaluate_node.register
    def _closure(self, node: s.Closure) -> Value:
        defaults = [*node.defaults, *(value for _, value in node.keyword_defaults)]
        cells = tuple(self.names[name] for name in node.code.co_freevars)
        keywords = tuple(name for name, _ in node.keyword_defaults)
        has_dict = node.code in self.context.hints.given_attributes
        own = self.context.new_record(dict, {}) if has_dict else None
        definition = Definition(node.code, cells, keywords, self.namespace, attributes=own)
        return Closure(tuple(map(self.evaluate, defaults)), definition)

    @_evaluate_node.register
    def _text(self, node: s.Text) -> Value:
        return self.context.apply(
            str.format, Const(node.template), *map(self.evaluate, node.values)
        )

    @_evaluate_node.register
    def _comprehension(self, node: s.Comprehension) -> Value:
        def run(parts: tuple[Value, ...], consumer: Consumer) -> None:
            self._within(node)._clauses(node, node.clauses, parts[0], consumer)

        first = self.evaluate(node.clauses[0].iterable)
        exceptions.throw_if_certain(self.context, iter, [first])
        items = lazy(self.context, Generated((first,), self.context.here(run)))
        if node.kind == "generator":
            return items
        return self.context.apply(getattr(builtins, node.kind), items)

    def _within(self, node: s.Comprehension) -> Self:
        inner, scope = copy.copy(self), Record(Scope)
        targets = s.walk([clause.target for clause in node.clauses])
        own = {x.name: (scope, x.name) for x in targets if isinstance(x, s.Name)}
        inner.names = self.names | own
        return inner

    def _clauses(
        self,
        node: s.Comprehension,
        clauses: Sequence[s.Clause],
        iterable: Value,
        consumer: Consumer,
    ) -> None:
        def keep() -> None:
            if len(clauses) > 1:
                self._clauses(node, clauses[1:], self.evaluate(clauses[1].iterable), consumer)
            else:
                consumer(self.evaluate(node.element))

        def step(item: Value) -> None:
            self.assign(clauses[0].target, item)
            self._if_all(clauses[0].conditions, keep)

        for_each(self.context, iterable, in_place_of(consumer, step))

    def _if_all(self, conditions: Sequence[s.Expr], then: Callable[[], None]) -> None:
        if conditions:
            rest = partial(self._if_all, conditions[1:], then)
            control.branch(self.context, self.test(conditions[0]), rest, lambda: None)
        else:
            then()

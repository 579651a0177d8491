"""Print a surface function back as a Python module: its dynamic version."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Generator, Iterator
from pathlib import PurePath
from types import CodeType

from adcompiler.dynamic.codegen import liveness
from adcompiler.dynamic.codegen.expressions import Expressions, formats, load, no_arguments, store
from adcompiler.dynamic.codegen.outlines import Loop, outline_loops, outline_value
from adcompiler.frontend.bytecode import parameter_names
from adcompiler.ir import surface as s
from adcompiler.targets.printing import Comment


class Translation(Expressions):
    """``module`` defines ``bind``, whose parameters are the free variables of the function."""

    def __init__(self, function: s.Function) -> None:
        super().__init__(function)
        self.outlines = {} if self.is_class else outline_loops(function)
        self._typed = self.new_name("found")
        code = function.code
        self.name = self.new_name(f"{code.co_name}_dynamic")
        self._cited = 0
        # Any with statement may turn out to be an ignored block.
        self._managed = _names_outside_with(function)
        body = [*self._declarations(), *self.block(function.body)]
        if code.co_flags & inspect.CO_GENERATOR and not any(
            isinstance(node, s.Yield) for node in s.walk(function)
        ):
            body.append(ast.Expr(ast.YieldFrom(ast.Tuple([], ast.Load()))))
        if self.is_class:
            body = self._in_class_scope(body)
        inner = _define(self.name, _parameters(code), body)
        outer, given = no_arguments(), (self.ledger, self.table, *self.constants, *code.co_freevars)
        outer.args = [ast.arg(name) for name in given]
        self.module = ast.Module([_define("bind", outer, [inner, ast.Return(load(self.name))])], [])

    def _in_class_scope(self, body: list[ast.stmt]) -> list[ast.stmt]:
        """Statements that give the namespace of a class body. Underscores mangle nothing."""
        statements = ast.parse(f"class ___(metaclass={self.ledger}.namespace_of): pass").body
        assert isinstance(statements[0], ast.ClassDef)
        statements[0].body = body
        return [*statements, ast.Return(load("___"))]

    def _declarations(self) -> Iterator[ast.stmt]:
        function = self.function
        outside = liveness.assigned(function) - function.local_names
        if names := sorted(outside.intersection(function.code.co_freevars)):
            yield ast.Nonlocal(names)
        if names := sorted(outside.difference(function.code.co_freevars)):
            yield ast.Global(names)

    def block(self, statements: list[s.Stmt]) -> list[ast.stmt]:
        return self._optional(statements) or [ast.Pass()]

    def _optional(self, statements: list[s.Stmt]) -> list[ast.stmt]:
        printed: list[ast.stmt] = []
        for statement in statements:
            at = statement.position
            if at.line != self._cited:
                self._cited = at.line
                printed.append(Comment(f"{PurePath(at.file).name}:{at.line}  {at.text.strip()}"))
            for node in self._statement(statement):
                printed.append(node)
                self.positions[node] = at
        return printed

    def _statement(self, node: s.Stmt) -> Iterator[ast.stmt]:
        match node:
            case s.Assign():
                value = self._whole_value(node.value)
                if _makes_container(node.value):  # It may be filled further.
                    value = self.routed("fresh", node, value)
                if node in self._managed:
                    lasts = any(self._outlasts(node, target) for target in node.targets)
                    value = self.routed("assigned", node, value, ast.Constant(lasts))
                yield from self._assign(node.targets, value)
                for target in node.targets:
                    yield from self._reassign(node, target) if type(target) is s.Display else ()
            case s.Update():
                yield from self._update(node)
                yield from self._report(node.target)
            case s.Evaluate(value=s.Call() as call) if _only_hands_on_text(call):
                self.message = yield from self._hold("message", self.routed("Message", call))
                shown, self.message = self.call("show", call, self.message), None
                yield ast.Expr(shown)
            case s.Evaluate():
                yield ast.Expr(self.value(node.value))
            case s.Delete():
                yield ast.Delete([self.target(node.target)])
            case s.If():
                test = self.profiled_test(node)
                then, otherwise = self.block(node.then), self._optional(node.otherwise)
                if list(map(type, otherwise)) == [Comment, ast.If]:
                    del otherwise[0]  # A long chain of ``elif`` must not become one of indentation.
                yield ast.If(test, then, otherwise)
            case s.For() | s.While():
                yield from self._loop(node)
            case s.Break():
                yield ast.Break()
            case s.Continue():
                yield ast.Continue()
            case s.Return():
                yield ast.Return(self._whole_value(node.value))
            case s.Raise():
                parts = node.exception, node.cause
                yield ast.Raise(
                    *(None if part is None else self._exception(part) for part in parts)
                )
            case s.Try():
                yield self._try(node)
            case s.With():
                yield self._with(node)

    def _outlasts(self, node: s.Stmt, target: s.Expr) -> bool:
        """Whether code outside the with statement may read what is assigned."""
        if isinstance(target, s.Name):
            is_local = target.name in self.function.local_names
            return not is_local or target.name in self._managed[node]
        return not isinstance(target, s.Display)

    def _reassign(self, node: s.Stmt, target: s.Expr) -> Iterator[ast.stmt]:
        """Names that were given the items of a value, which an ignored block makes constants."""
        for name in liveness.bound_by(target) if node in self._managed else ():
            if name in self._managed[node]:
                lasts = ast.Constant(isinstance(node, s.Assign))  # Loops share their names.
                value = self.routed("assigned", node, load(name), lasts)
                yield ast.Assign([store(name)], value)

    def _whole_value(self, node: s.Expr) -> ast.expr:
        """What a statement assigns or returns, which may be worth a region."""
        fails = self._attempt(node)
        return ast.IfExp(fails, self.value(node), self._found()) if fails else self.value(node)

    def _attempt(self, node: s.Expr) -> ast.expr | None:
        """A test that holds unless typed code has computed the expression, for ``_found``."""
        if self.is_class or (outline := outline_value(self.function, node)) is None:
            return None
        described = self.constant(outline, outline.code.co_name)
        attempt = self.routed("computed", node, described, self.capturing(outline.code.co_freevars))
        is_open = ast.Attribute(described, "is_open", ast.Load())
        found = ast.NamedExpr(store(self._typed), attempt)
        return ast.UnaryOp(ast.Not(), ast.BoolOp(ast.And(), [is_open, found]))

    def _found(self) -> ast.expr:
        return ast.Call(ast.Attribute(load(self._typed), "pop", ast.Load()), [], [])

    def _exception(self, node: s.Expr) -> ast.expr:
        value = self.value(node)
        return value if isinstance(node, s.Call) else self.routed("instantiated", node, value)

    def _assign(self, targets: list[s.Expr], value: ast.expr) -> Iterator[ast.stmt]:
        if len(targets) > 1:
            value = yield from self._hold("value", value)
        for target in targets:
            whole = not isinstance(target, s.Display)
            parts = value if whole else self.unpacked("unpack", value, target)  # type: ignore[arg-type]
            yield self._store(target, parts, self._operands(target))
            yield from self._report(target)

    def _report(self, target: s.Expr) -> Iterator[ast.stmt]:
        """Tell the write barrier of the variables just assigned that other functions can read."""
        for name in sorted(self.shared.intersection(liveness.bound_by(target))):
            if name in self.function.code.co_cellvars and not self.is_class:
                yield ast.Expr(self.routed("rebound_own", target, self.capturing([name])))
            else:
                yield ast.Expr(self.routed("rebound", target, load(name)))

    def _hold(self, hint: str, value: ast.expr) -> Generator[ast.stmt, None, ast.expr]:
        name = self.new_name(hint)
        yield ast.Assign([store(name)], value)
        return load(name)

    def _operands(self, target: s.Expr) -> list[ast.expr]:
        """The owner of an attribute or an item, and its name or key."""
        if isinstance(target, s.Attribute):
            return [self.value(target.owner), ast.Constant(target.name)]
        return self.each([target.owner, target.key]) if isinstance(target, s.Item) else []

    def _store(self, target: s.Expr, value: ast.expr, operands: list[ast.expr]) -> ast.stmt:
        if not operands:
            return ast.Assign([self.target(target)], value)
        route = "set_attribute" if isinstance(target, s.Attribute) else "set_item"
        return ast.Expr(self.routed(route, target, value, *operands))

    def _update(self, node: s.Update) -> Iterator[ast.stmt]:
        target, at = node.target, node.position
        operands, steady = self._operands(target), self.private - liveness.assigned(node)
        for place, operand in enumerate(operands):  # Each is used twice, and evaluated once.
            if not isinstance(operand, ast.Constant) and getattr(operand, "id", "") not in steady:
                operands[place] = yield from self._hold("key" if place else "owner", operand)
        route = "get_attribute" if isinstance(target, s.Attribute) else "getitem"
        printed: dict[s.Expr, ast.expr] = {}
        if operands:
            printed[target] = self.routed(route, target, *operands)

        whole = s.Operation(node.function, [target, node.value], position=at)
        rest = s.Name("_", position=at)
        last = s.Operation(node.function, [target, rest], position=at)
        if (fails := self._attempt(node.value)) is None:
            value = self.formula(whole, printed)
        elif isinstance(target, s.Name) and target.name in self.private:
            typed = self.formula(last, {rest: self._found()})
            value = ast.IfExp(fails, self.formula(whole), typed)
        else:  # The target must be read first.
            printed[rest] = ast.IfExp(fails, self.value(node.value), self._found())
            value = self.formula(last, printed)
        yield self._store(target, value, operands)

    def _loop(self, node: Loop) -> Iterator[ast.stmt]:
        outlines = self.outlines.get(node)
        if outlines is None:
            yield self._plain_loop(node)
            return
        described = self.constant(outlines, outlines.whole.co_name + "_outlines")
        made = self.routed("loop", node, described, self.capturing(outlines.shared))
        attempts = yield from self._hold("typed", made)

        def attempt(part: str, *args: ast.expr) -> ast.expr:
            call = ast.Call(ast.Attribute(attempts, part, ast.Load()), list(args), [])
            self.positions[call] = node.position
            return call

        def fails(part: str) -> ast.expr:
            is_open = ast.Attribute(attempts, "is_open", ast.Load())
            return ast.UnaryOp(ast.Not(), ast.BoolOp(ast.And(), [is_open, attempt(part)]))

        loop = self._plain_loop(node)
        self.positions[loop] = node.position
        if outlines.iteration:
            loop.body = [ast.If(fails("iteration"), loop.body, [])]
        if outlines.rest and isinstance(loop, ast.While):
            loop.test = ast.BoolOp(ast.And(), [fails("finish"), loop.test])
        elif outlines.rest and isinstance(loop, ast.For):
            assert isinstance(loop.iter, ast.Call)
            loop.iter.args[0] = attempt("first_of", loop.iter.args[0])
        yield ast.If(fails("whole"), [loop], [])
        for number, statement in enumerate(outlines.exits, 1):
            taken = ast.Attribute(attempts, "exit", ast.Load())
            self.positions[leave := ast.Return(self.value(statement.value))] = statement.position
            yield ast.If(ast.Compare(taken, [ast.Eq()], [ast.Constant(number)]), [leave], [])

    def _plain_loop(self, node: Loop) -> ast.For | ast.While:
        if isinstance(node, s.While):
            test = self.test(node.test)
            return ast.While(test, self.block(node.body), self._optional(node.otherwise))
        items = self.items_for(self.value(node.iterable), node.target, node.iterable)
        body, otherwise = self.block(node.body), self._optional(node.otherwise)
        body[:0] = *self._reassign(node, node.target), *self._report(node.target)
        return ast.For(self.target(node.target), items, body, otherwise)

    def _try(self, node: s.Try) -> ast.stmt:
        def catching(body: list[ast.stmt]) -> list[ast.stmt]:
            return [ast.With([ast.withitem(self.routed("Catching", node))], body)]

        body = catching(self.block(node.body))
        if node.handlers:
            handlers = [
                ast.ExceptHandler(
                    None if handler.kind is None else self.value(handler.kind),
                    handler.name,
                    [
                        ast.Expr(self.routed("repeat_refusal", handler)),
                        *self._optional(handler.body),
                    ],
                )
                for handler in node.handlers
            ]
            kind = ast.TryStar if node.splits_groups else ast.Try
            body = [kind(body, handlers, self._optional(node.otherwise), [])]
            if not node.final:
                return body[0]
            body = catching(body)
        return ast.Try(body, [], [], self.block(node.final))

    def _with(self, node: s.With) -> ast.stmt:
        manager = self.routed("Managed", node, self.value(node.manager))
        if node.target is None:
            return ast.With([ast.withitem(manager)], self.block(node.body))
        entered = self.new_name("entered")
        body = [*self._assign([node.target], load(entered)), *self._optional(node.body)]
        return ast.With([ast.withitem(manager, store(entered))], body)


def _names_outside_with(function: s.Function) -> dict[object, set[str]]:
    """For each node in a with statement, the names that are used outside the innermost one."""
    found: dict[object, set[str]] = {}
    everything = list(s.walk(function))
    blocks = [set(s.walk(x.body)) for x in everything if isinstance(x, s.With)]
    for inside in sorted(blocks, key=len, reverse=True):
        outside = [x for x in everything if x not in inside]
        names = {x.name for x in outside if isinstance(x, s.Name)}
        names |= {name for x in outside if isinstance(x, s.Closure) for name in x.code.co_freevars}
        found |= dict.fromkeys(inside, names)
    return found


def _makes_container(node: s.Expr) -> bool:
    """Whether it gives a new list or dict that is not empty."""
    if isinstance(node, s.Comprehension):
        return node.kind in ("list", "dict")
    is_list = isinstance(node, s.Display) and node.kind is list
    return (is_list or isinstance(node, s.DictDisplay)) and bool(node.items)  # type: ignore[attr-defined]


def _only_hands_on_text(call: s.Call) -> bool:
    """Whether its arguments format values, as for ``print``, and only this call gets that text."""
    nodes = list(s.walk(call.args))
    keepers = [x for x in nodes if isinstance(x, (s.Call, s.Named)) and not formats(x)]
    return any(map(formats, nodes)) and not any(map(formats, s.walk(keepers)))


def _define(name: str, parameters: ast.arguments, body: list[ast.stmt]) -> ast.stmt:
    definition = ast.parse(f"def {name}(): pass").body[0]  # Its fields vary with Python's version.
    assert isinstance(definition, ast.FunctionDef)
    definition.args, definition.body = parameters, body
    return definition


def _parameters(code: CodeType) -> ast.arguments:
    """The defaults are left out: they belong to the function, not to its code."""
    names = [ast.arg(name) for name in parameter_names(code)]
    double_star = names.pop() if code.co_flags & inspect.CO_VARKEYWORDS else None
    star = names.pop() if code.co_flags & inspect.CO_VARARGS else None
    first, count = code.co_posonlyargcount, code.co_argcount
    keywords = names[count:]
    no_defaults: list[ast.expr | None] = [None] * len(keywords)
    return ast.arguments(
        names[:first], names[first:count], star, keywords, no_defaults, double_star, []
    )

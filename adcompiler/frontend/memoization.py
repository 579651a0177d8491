"""Find, in source, the tests by which a program decides to reuse what it kept from earlier.

    def loss(self, p):
        if not np.array_equal(p, self.last):    # a test of the key ``last``
            self.last, self.value = p.copy(), expensive(p)
        return self.value

A *place* is somewhere that outlasts a call: an attribute, a global, or a container that is handed
in. A place is a *key* if its file stores there a copy of the very thing that the test compares it
with. Constructors do not count, so ``x == self.limit`` tests no key; nor does ``x == 0.0``.

Operands are matched by their *roots*: what is left of an expression when local variables are looked
up, and copies, conversions and tuples are seen through. This only finds suspects. The dynamic
route settles by experiment whether a hit matters.
"""

from __future__ import annotations

import ast
import dis
import enum
import linecache
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

from adcompiler.compiling import cached_property
from adcompiler.errors import Position
from adcompiler.frontend import texts

SMALL = 1e-4  # A distance that is held against more than this is no test of equality.

_Function = ast.FunctionDef | ast.Lambda
_CONSTRUCTORS = {"__init__", "__post_init__", "__new__", "__setstate__"}
_ORDERINGS = ast.Lt, ast.LtE, ast.Gt, ast.GtE
_ADDERS = {"append", "appendleft", "add", "insert", "update", "setdefault"}
_DISTANCES = re.compile(r"abs|norm|square|hypot|dot|\*\* 2|@")
_DIGESTS = re.compile("round|str|repr|format|dumps|hash|key")
_TOLERANCES = re.compile("tol|eps", re.IGNORECASE)


class Root(NamedTuple):
    kind: str  # "place", "parameter", or "computed"
    name: str


_ANY_ATTRIBUTE = Root("place", "*")  # One whose name is in a variable, as in a general setter.


class Role(enum.Enum):
    TESTS_KEY = enum.auto()
    TESTS_PARAMETERS = enum.auto()  # As in a helper ``same(a, b)``. Its caller's role decides.


class Test(NamedTuple):
    role: Role
    inputs: frozenset[str] = frozenset()  # What a key is made of, if by rounding or as text.
    distance: int | None = None  # For ``abs(x - last) < tolerance``, which operand is the distance.


class _Scope:
    """One function, with what each of its variables may have been given."""

    def __init__(self, node: _Function) -> None:
        self.node, self.nodes = node, list(_within(node))
        self.parameters = [x.arg for x in ast.walk(node.args) if isinstance(x, ast.arg)]
        self.assignments = [pair for x in self.nodes for pair in _assignments(x)]
        outer = {n for x in self.nodes if isinstance(x, ast.Global | ast.Nonlocal) for n in x.names}
        self._values = defaultdict(list)
        for target, value in self.assignments:
            if isinstance(target, ast.Name) and target.id not in outer:
                self._values[target.id].append(value)

    def roots(self, node: ast.expr, seen: frozenset[str] = frozenset()) -> set[Root]:
        match node:
            case ast.Constant():
                return set()
            case ast.Name(id=name) if name in self.parameters or name in self._values:
                values = () if name in seen else self._values.get(name, ())
                found = {root for value in values for root in self.roots(value, seen | {name})}
                return found | {Root("parameter", name)} if name in self.parameters else found
            case ast.Attribute(attr="__dict__") | ast.Call(func=ast.Name(id="vars")):
                return {_ANY_ATTRIBUTE}
            case ast.Name(id=name) | ast.Attribute(attr=name):
                return {_place(name)}
            case ast.Call(func=ast.Name(id="getattr"), args=[_, name, *_]):
                return {_place(name.value) if isinstance(name, ast.Constant) else _ANY_ATTRIBUTE}
        if (parts := _copied(node)) is None:
            return {Root("computed", ast.unparse(node))}
        return {root for part in parts for root in self.roots(part, seen)}

    def slice(self, node: ast.expr) -> list[ast.AST]:
        """The nodes of an expression, and of all that its variables are computed from."""
        found, seen = list(ast.walk(node)), set()
        for part in found:
            if isinstance(part, ast.Name) and part.id not in seen:
                seen.add(part.id)
                found += [x for value in self._values.get(part.id, ()) for x in ast.walk(value)]
        return found

    def differences(self, node: ast.expr) -> list[list[ast.expr]]:
        """The operands of each subtraction that it is computed from."""
        found = (x for x in self.slice(node) if isinstance(x, ast.BinOp))
        return [[x.left, x.right] for x in found if isinstance(x.op, ast.Sub)]

    def stores(self) -> Iterator[tuple[Root, ast.expr]]:
        """Each place or parameter that is written, with what goes into it."""
        written: list[tuple[ast.expr, ast.expr]] = []
        for target, value in self.assignments:
            if isinstance(target, ast.Subscript):
                written.append((target, target.slice))
            if not (isinstance(target, ast.Name) and target.id in self._values):
                written.append((target, value))
        for node in self.nodes:
            match node:
                case ast.Call(func=ast.Attribute(attr="copyto"), args=[target, value, *_]):
                    written.append((target, value))
                case ast.Call(func=ast.Attribute(value=target, attr=name)) if name in _ADDERS:
                    written += [(target, x) for x in node.args + [x.value for x in node.keywords]]
                case ast.Call(func=function, args=[*_, key, value]) if _sets_attribute(function):
                    is_known = isinstance(key, ast.Constant)
                    yield _place(key.value) if is_known else _ANY_ATTRIBUTE, value  # type: ignore[attr-defined]
        yield from ((root, x) for target, x in written for root in self.roots(target))

    def skips_store(self, test: ast.expr, new: ast.expr) -> bool:
        """Whether ``test`` decides if the parameter ``new`` is stored, as in a setter."""
        given = {root for root in self.roots(new) if root.kind == "parameter"}
        branches = (x for x in self.nodes if isinstance(x, ast.If) and x.test is test)
        decided = {x for branch in branches for x in ast.walk(branch)}
        stored = (value for root, value in self.stores() if root.kind == "place")
        return any(value in decided and self.roots(value) & given for value in stored)

    def ends_iteration(self, test: ast.expr, key: Root) -> bool:
        """Whether it is the test of convergence of a loop that updates ``key``."""
        for loop in self.nodes:
            if isinstance(loop, ast.For | ast.While) and test in (inside := set(ast.walk(loop))):
                stops = [loop.test] if isinstance(loop, ast.While) else []
                stops += [x.test for x in inside if isinstance(x, ast.If) and _leaves(x.body)]
                is_updated = any(root == key and x in inside for root, x in self.stores())
                if is_updated and any(test in self.slice(stop) for stop in stops):
                    return True
        return False


class _File:
    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")
        try:
            self._tree = texts.compile_quietly(text, ast.PyCF_ONLY_AST)
        except (SyntaxError, ValueError):
            self._tree = ast.Module([], [])
        self._functions: list[_Function] = [
            x for x in ast.walk(self._tree) if isinstance(x, _Function)
        ]
        self._scope = lru_cache(maxsize=None)(_Scope)
        self.test_at = lru_cache(maxsize=None)(self._test_at)

    @cached_property
    def _stores(self) -> dict[Root, list[tuple[_Scope, ast.expr]]]:
        found = defaultdict(list)
        for node in self._functions:
            if getattr(node, "name", None) not in _CONSTRUCTORS:
                for root, value in self._scope(node).stores():
                    found[root].append((self._scope(node), value))
        return found

    def _test_at(self, line: int, column: int, end_column: int) -> Test | None:
        def columns(node: ast.expr) -> list[int]:
            end = node.end_col_offset if node.end_lineno == line else None
            text = self._lines[line - 1].encode()
            return [len(text[:x].decode(errors="ignore")) for x in (node.col_offset, end)]

        for function in self._functions:
            if function.lineno <= line <= (function.end_lineno or line):
                for node in self._scope(function).nodes:
                    if isinstance(node, ast.Compare | ast.Call | ast.Subscript):
                        if node.lineno == line and columns(node) == [column, end_column]:
                            return self._test(self._scope(function), node)
        return None

    def _test(self, scope: _Scope, node: ast.Compare | ast.Call | ast.Subscript) -> Test | None:
        distance = None
        tried = (x for block in scope.nodes if isinstance(block, ast.Try) for x in block.body)
        if isinstance(node, ast.Subscript) and not any(node in ast.walk(x) for x in tried):
            return None  # No miss is expected.
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], _ORDERINGS):
            sides = node.left, node.comparators[0]
            distance = int(_is_tolerance(sides[0]))
            text = " ".join(ast.unparse(x) for x in scope.slice(sides[distance]))
            if not (_is_tolerance(sides[1 - distance]) and _DISTANCES.search(text)):
                return None
            groups = scope.differences(sides[distance])
        elif (difference := _tested_for_zero(node)) is not None:
            groups = scope.differences(difference)
        else:
            groups = [_operands(node)]
        role = None
        for kept, new in ((a, b) for group in groups for a in group for b in group if a is not b):
            is_fetched = any(isinstance(x, ast.Call) for x in scope.slice(kept))
            if is_fetched and distance is None and scope.skips_store(node, new):
                return Test(Role.TESTS_KEY)
            for key in scope.roots(kept):
                if self._is_key(key, scope, kept, new) and not scope.ends_iteration(node, key):
                    return Test(Role.TESTS_KEY, _digested(scope.slice(new)), distance)
            kinds = [{root.kind for root in scope.roots(x)} for x in (kept, new)]
            role = Role.TESTS_PARAMETERS if kinds == [{"parameter"}] * 2 else role
        return role and Test(role, distance=distance)

    def _is_key(self, key: Root, scope: _Scope, kept: ast.expr, new: ast.expr) -> bool:
        def reads(node: ast.expr) -> set[str]:
            names = (x for x in scope.slice(node) if isinstance(x, ast.Name | ast.Attribute))
            return {ast.unparse(x) for x in names if scope.roots(x) == {key}}

        if key.kind == "computed" or reads(kept) & reads(new):
            return False  # State that evolves from itself is a simulation's.
        wanted = scope.roots(new)
        for writer, value in self._stores.get(key, ()):
            stored = writer.roots(value)
            if writer is scope and stored & wanted:
                return True
            if writer is not scope and key.kind == "place" and _unnamed(stored) & _unnamed(wanted):
                return True
        return False

    @cached_property
    def lazy_attributes(self) -> dict[int, tuple[str, bool]]:
        """By the first line of the getter."""
        found = {}
        for kind in (x for x in ast.walk(self._tree) if isinstance(x, ast.ClassDef)):
            for getter in (x for x in kind.body if isinstance(x, ast.FunctionDef)):
                if (lazy := _filled_on_first_use(getter)) is not None:
                    others = (x for x in kind.body if x is not getter)
                    if not any(_gives_value(x, lazy[0]) for y in others for x in ast.walk(y)):
                        found[min([getter.lineno] + [x.lineno for x in getter.decorator_list])] = (
                            lazy
                        )
        return found


_files: dict[str, tuple[list[str], _File]] = {}


def _file(name: str) -> _File:
    lines = linecache.getlines(name)  # It is a new list once the file has been read again.
    if name not in _files or _files[name][0] is not lines:
        _files[name] = lines, _File("".join(lines))
    return _files[name][1]


def find_test(chain: Iterable[Position]) -> Test | None:
    """The test that a comparison is part of, given where it is and the calls that led there.

    Its role is ``TESTS_PARAMETERS`` if the chain ends before any caller has decided.
    """
    innermost = None
    for at in chain:
        if (test := _file(at.file).test_at(at.line, at.column, at.end_column)) is None:
            return None
        if innermost is not None:
            test = Test(test.role, distance=innermost.distance)
        if test.role is Role.TESTS_KEY:
            return test
        innermost = test
    return innermost


def lazy_attribute(getter: CodeType) -> tuple[str, bool] | None:
    """The attribute that it alone fills, on first use, and whether that is None until then."""
    steps = dis.get_instructions(getter) if getter.co_argcount == 1 else ()
    if not any(step.opname == "STORE_ATTR" for step in steps):  # Most files need not be parsed.
        return None
    return _file(getter.co_filename).lazy_attributes.get(getter.co_firstlineno)


def _filled_on_first_use(getter: ast.FunctionDef) -> tuple[str, bool] | None:
    match getter.args.args, getter.body[-2:]:
        case [receiver], [ast.If() as check, ast.Return(value=ast.Attribute(attr=name))]:
            tests = {f"{receiver.arg}.{name} is None": True}
            tests[f"not hasattr({receiver.arg}, {name!r})"] = False
            if (is_none := tests.get(ast.unparse(check.test))) is not None:
                return (name, is_none) if any(_gives_value(x, name) for x in check.body) else None
    return None


def _gives_value(node: ast.AST, name: str) -> bool:
    """Whether it stores anything but None in the attribute, or in its items."""
    pairs = [(node.target, node.value)] if isinstance(node, ast.AugAssign) else _assignments(node)
    return any(
        ast.unparse(value) != "None" and getattr(part, "attr", None) == name
        for target, value in pairs
        for part in ast.walk(target)
    )


def _within(function: _Function) -> Iterator[ast.AST]:
    """The nodes of a function, without those of the functions inside it."""
    pending = list(ast.iter_child_nodes(function))
    for node in pending:
        yield node
        pending += () if isinstance(node, _Function) else ast.iter_child_nodes(node)


def _assignments(node: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    if isinstance(node, ast.Assign):
        for target in node.targets:
            yield from _paired(target, node.value)
    elif isinstance(node, ast.AnnAssign | ast.NamedExpr) and node.value is not None:
        yield node.target, node.value
    elif isinstance(node, ast.For | ast.comprehension):
        yield from _paired(node.target, node.iter)


def _paired(target: ast.expr, value: ast.expr) -> Iterator[tuple[ast.expr, ast.expr]]:
    if not isinstance(target, ast.Tuple | ast.List):
        yield target, value
        return
    is_zip = isinstance(value, ast.Call) and ast.unparse(value.func) == "zip"
    values = getattr(value, "args" if is_zip else "elts", [])
    values = values if len(values) == len(target.elts) else [value] * len(target.elts)
    for pair in zip(target.elts, values, strict=True):
        yield from _paired(*pair)


def _copied(node: ast.expr) -> list[ast.expr] | None:
    """What an expression copies, converts, packs or picks from. None if it computes."""
    match node:
        case ast.Tuple(elts=parts) | ast.List(elts=parts) | ast.BoolOp(values=parts):
            return parts
        case ast.Dict(values=parts):
            return parts
        case ast.Subscript(value=part) | ast.Starred(value=part) | ast.NamedExpr(value=part):
            return [part]
        case ast.ListComp(elt=part) | ast.GeneratorExp(elt=part) | ast.DictComp(value=part):
            return [part]
        case ast.BinOp(left=ast.Constant(value=1), op=ast.Mult(), right=part):
            return [part]
        case ast.BinOp(left=part, op=ast.Mult() | ast.Add(), right=ast.Constant(value=number)):
            return [part] if number == isinstance(node.op, ast.Mult) else None
        case ast.IfExp():
            return [node.body, node.orelse]
        case ast.Call(func=ast.Attribute(value=part, attr="get" | "astype" | "reshape")):
            return [part]
        case ast.Call(args=[ast.Constant()]):
            return None
        case ast.Call(func=ast.Attribute(value=part), args=[]) if ast.unparse(part) != "self":
            return [part]
        case ast.Call(func=ast.Name(id=name), args=parts) if name.lstrip("_")[:1].isupper():
            return parts + [x.value for x in node.keywords]  # A record of them.
        case ast.Call(args=[part] | [part, ast.Name(id="float") | ast.Attribute(attr="float64")]):
            return [part]
    return None


def _tested_for_zero(node: ast.expr) -> ast.expr | None:
    match node:
        case ast.Compare(left=value, comparators=[ast.Constant(value=0)]):
            return value
        case ast.Call(func=ast.Attribute(value=value, attr="any"), args=[]):
            return value
        case ast.Call(func=ast.Attribute(attr="any"), args=[value]):
            return value
    return None


def _operands(node: ast.Compare | ast.Call | ast.Subscript) -> list[ast.expr]:
    if isinstance(node, ast.Compare):
        return [node.left, *node.comparators]
    if isinstance(node, ast.Subscript):
        return [node.value, node.slice]
    receiver = [node.func.value] if isinstance(node.func, ast.Attribute) else []
    return [x for x in receiver if ast.unparse(x) != "self"] + node.args


def _digested(nodes: list[ast.AST]) -> frozenset[str]:
    """The variables in an expression, if it may round them or make text of them."""
    calls = " ".join(ast.unparse(x.func) for x in nodes if isinstance(x, ast.Call))
    formats = any(isinstance(x, ast.JoinedStr | ast.Mod) for x in nodes)
    names = {x.id for x in nodes if isinstance(x, ast.Name)} - {"self"}
    return frozenset(names if formats or _DIGESTS.search(calls) else ())


def _place(name: object) -> Root:
    return Root("place", str(name).strip("_"))  # A property ``k`` stands for the attribute ``_k``.


def _unnamed(roots: set[Root]) -> set[Root]:
    """Two functions call the same argument by different names."""
    return {root._replace(name="") if root.kind == "parameter" else root for root in roots}


def _sets_attribute(function: ast.expr) -> bool:
    return ast.unparse(function).rpartition(".")[2] in ("setattr", "__setattr__")


def _is_tolerance(node: ast.expr) -> bool:
    numbers = [x.value for x in ast.walk(node) if isinstance(x, ast.Constant)]
    is_small = any(type(x) is float and 0 < x <= SMALL for x in numbers)
    return (
        is_small or ast.unparse(node) in ("0", "0.0") or bool(_TOLERANCES.search(ast.unparse(node)))
    )


def _leaves(body: list[ast.stmt]) -> bool:
    return isinstance(body[-1], ast.Break | ast.Return)

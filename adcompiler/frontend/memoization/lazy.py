"""Find the attributes that a getter fills on first use:

    def factor(self):
        if self._factor is None:    # or: not hasattr(self, "_factor")
            self._factor = cholesky(self.matrix)
        return self._factor

An attribute counts only if no other method of the class gives it a value.
"""

from __future__ import annotations

import ast

from adcompiler.frontend.memoization.dataflow import assignments_in


def lazy_attributes(tree: ast.Module) -> dict[int, tuple[str, bool]]:
    """By the first line of each getter: its attribute, and whether that is None until filled."""
    found = {}
    for kind in (x for x in ast.walk(tree) if isinstance(x, ast.ClassDef)):
        for getter in (x for x in kind.body if isinstance(x, ast.FunctionDef)):
            if (lazy := _filled_on_first_use(getter)) is not None:
                others = (x for x in kind.body if x is not getter)
                if not any(_gives_value(x, lazy[0]) for y in others for x in ast.walk(y)):
                    found[min([getter.lineno] + [x.lineno for x in getter.decorator_list])] = lazy
    return found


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
    pairs = [(node.target, node.value)] if isinstance(node, ast.AugAssign) else assignments_in(node)
    return any(
        ast.unparse(value) != "None" and getattr(part, "attr", None) == name
        for target, value in pairs
        for part in ast.walk(target)
    )

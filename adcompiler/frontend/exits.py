"""Turn early exits into two-armed branches, so that typed code seldom needs a flag for them.

    if x < 0:                 if x < 0:
        return 0.0     ->         return 0.0
    return f(x)               else:
                                  return f(x)

The same goes for ``break`` and ``continue``.
"""

from __future__ import annotations

from adcompiler.ir import surface as s

_DEEPEST = 12  # Each move nests deeper, and Python compiles at most 100 levels of indentation.
_BLOCKS = "then", "body", "otherwise", "final"


def nest_after_exits(block: list[s.Stmt], depth: int = 0) -> list[s.Stmt]:
    """Where one arm of an ``if`` always exits, move what follows the ``if`` into the other arm."""
    for index, statement in enumerate(block):
        moved = isinstance(statement, s.If) and depth < _DEEPEST
        moved = moved and _absorb(statement, block[index + 1 :])
        for holder in statement, *getattr(statement, "handlers", ()):
            for name in _BLOCKS:
                if hasattr(holder, name):
                    setattr(holder, name, nest_after_exits(getattr(holder, name), depth + 1))
        if moved:
            return block[: index + 1]
    return block


def _absorb(branch: s.Stmt, rest: list[s.Stmt]) -> bool:
    assert isinstance(branch, s.If)
    for arm, other in (branch.then, branch.otherwise), (branch.otherwise, branch.then):
        ends = _endings(arm)
        if None not in ends and ends != {s.Raise} and None in _endings(other):
            other.extend(rest)
            return True
    return False


def _endings(block: list[s.Stmt]) -> set[type | None]:
    """The kinds of statement with which a block can end; None if it can run off its end."""
    last = block[-1] if block else None
    if isinstance(last, s.If):
        return _endings(last.then) | _endings(last.otherwise)
    return {type(last) if isinstance(last, (s.Return, s.Break, s.Continue, s.Raise)) else None}

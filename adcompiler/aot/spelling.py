"""Small pieces of source text, for the code that a module has around its derivatives."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Sequence
from inspect import Parameter
from typing import Any

from adcompiler.specialize.core.guards import Source
from adcompiler.targets.python import syntax
from adcompiler.targets.python.namespace import Namespace


class Speller:
    """Spells one function. ``taken`` are the names that its new variables must avoid."""

    def __init__(self, namespace: Namespace, taken: Iterable[str] = ()) -> None:
        self.namespace, self._taken = namespace, set(taken)

    def local(self, wish: str) -> str:
        taken = self._taken | self.namespace.names
        found = next(x for x in syntax.variants(syntax.identifier(wish)) if x not in taken)
        self._taken.add(found)
        self.namespace.avoided.add(found)
        return found

    def value(self, value: Any) -> str:
        return ast.unparse(self.namespace.value(value))

    def call(self, function: Callable[..., Any], *args: str) -> str:
        return f"{self.value(function)}({', '.join(args)})"

    def step(self, owner: str, source: Source) -> str:
        """The last step of the path to ``source``, taken from ``owner``."""
        if source.access == "item":
            return f"{owner}[{self.value(source.step)}]"
        if syntax.is_identifier(source.step):
            return f"{owner}.{source.step}"
        return self.call(getattr, owner, repr(source.step))

    def parameters(self, parameters: Sequence[Parameter], starred: bool = False) -> str:
        """A parameter list. If ``starred``, it follows one that takes the positional arguments."""
        words = []
        for place, parameter in enumerate(parameters):
            if parameter.kind is Parameter.KEYWORD_ONLY and not starred:
                words.append("*")
                starred = True
            has_default = parameter.default is not parameter.empty
            words.append(
                parameter.name + (f"={self.value(parameter.default)}" if has_default else "")
            )
            following = {x.kind for x in parameters[place + 1 :]}
            if parameter.kind is Parameter.POSITIONAL_ONLY and parameter.kind not in following:
                words.append("/")
        return ", ".join(words)


def tuple_of(items: Iterable[str]) -> str:
    return f"({''.join(f'{item}, ' for item in items)})"


def function(header: str, lines: Iterable[str], docstring: str = "") -> list[str]:
    return [f"def {header}:", *(f"    {x}" for x in [repr(docstring)] * bool(docstring) + [*lines])]


def parsed(lines: Iterable[str]) -> list[ast.stmt]:
    return ast.parse("\n".join(lines)).body

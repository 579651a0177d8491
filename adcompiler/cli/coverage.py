"""Print ``docs/reference/coverage.md``, which ``make coverage`` writes."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib import metadata

import numpy as np

from adcompiler.cli.catalogue import NUMPY, SCIPY, Entry, catalogue
from adcompiler_rules.registry import key_of

_INTRODUCTION = """\
# Coverage

What becomes of a derivative that reaches each public function of {versions}.
`make coverage` generates this page, and `adcompiler rules WORD` searches the same list. Every
differentiable function here is called by a [test](../internals/rules.md#the-generic-test).

- **With a rule**: the call stays in typed code. [Where rules stop](libraries.md#where-rules-stop)
  lists the exceptions.
- **Compiled through**: the compiler follows the library's Python, which may take the slower
  [dynamic route](../guide/make-it-fast.md#find-the-slow-lines).
- **Constant**: the result changes only in steps, or does not depend on any float.
- **Unsupported**: a differentiated argument is refused. So is one that reaches a SciPy function
  that is not listed, unless that function is Python that can be compiled through.

| Library | Differentiable | Unsupported | Share | Constant |
| --- | ---: | ---: | ---: | ---: |
| NumPy | {differentiable} | {unsupported} | {share:.1%} | {constant} |
| SciPy | {scipy} | | | |

A function with two names counts once, and so does each method of the ufuncs.
"""


def is_ufunc_method(entry: Entry) -> bool:
    return isinstance(getattr(entry.function, "__self__", None), np.ufunc)


def count(entries: Iterable[Entry], result: str) -> int:
    chosen = [entry for entry in entries if entry.result == result]
    return len({x.function.__name__ if is_ufunc_method(x) else key_of(x.function) for x in chosen})


def _heading(entry: Entry) -> str:
    if entry.result != "differentiable":
        return f"Unsupported, since {entry.how}" if entry.result == "unsupported" else "Constant"
    return "Compiled through" if entry.how == "compiled through" else "With a rule"


def _section(library: str, entries: list[Entry]) -> Iterator[str]:
    groups: dict[str, dict[str, None]] = defaultdict(dict)
    for entry in entries:
        name = entry.name.removeprefix(f"{library}.")
        if is_ufunc_method(entry) and entry.result == "differentiable":
            name = f"ufunc.{entry.function.__name__}"
        groups[_heading(entry)][f"`{name}`"] = None
    yield f"## {library}"
    for heading in sorted(groups, key=lambda text: ("WCU".index(text[0]), text)):
        yield textwrap.fill(f"**{heading}:** {', '.join(sorted(groups[heading]))}", 100)


def page() -> str:
    numpy = list(catalogue(NUMPY))
    scipy = [entry for entry in catalogue(SCIPY) if entry.result != "unknown"]
    counts = {x: count(numpy, x) for x in ("differentiable", "unsupported", "constant")}
    releases = {name: metadata.version(name).split(".")[:2] for name in ("NumPy", "SciPy")}
    introduction = _INTRODUCTION.format(
        versions=" and ".join(f"{name} {'.'.join(parts)}" for name, parts in releases.items()),
        share=counts["differentiable"] / (counts["differentiable"] + counts["unsupported"]),
        scipy=count(scipy, "differentiable"),
        **counts,
    )
    libraries: dict[str, list[Entry]] = defaultdict(list)
    for entry in numpy + scipy:
        libraries[entry.library].append(entry)
    sections = [part for library in libraries.items() for part in _section(*library)]
    return introduction + "\n" + "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    print(page(), end="")

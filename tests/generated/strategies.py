"""Hypothesis strategies that expand the grammar into programs."""

import functools
import re
import textwrap
from dataclasses import dataclass, replace

import hypothesis
from grammar import THEMES, VARIABLES
from hypothesis import strategies as st

HOLE = re.compile(r"\$(block|body|step|do|[SVMsvmpick])")
IMPORTS = (
    "from contextlib import suppress\nfrom surroundings import *\nfrom vocabulary import *\n\n\n"
)
MAX_NESTING = 3
MAX_DEPTH = 2  # of an expression


@dataclass(frozen=True)
class Program:
    """A module that defines ``f``, and the choices that say how it is to be called."""

    source: str
    reverse: str = "grad"  # or "vjp", where the value may be a tuple
    seed: int = 0  # of the arguments and the direction
    strided: bool = False

    @property
    def keeps_state(self):
        return mentions(self.source, "PLANT") or self.has_cache

    @property
    def has_cache(self):
        return mentions(self.source, "CACHE")

    def __str__(self):
        return f"{self.reverse}, seed={self.seed}, strided={self.strided}\n{self.source}"


@dataclass(frozen=True)
class Scope:
    themes: tuple[str, ...]
    returns: str = "$s"
    counters: tuple[str, ...] = ()  # One for each loop around this place.
    nesting: int = 0

    def without(self, *themes):
        return replace(self, themes=tuple(x for x in self.themes if x not in themes))


@functools.cache
def templates(themes, kind, final=False):
    """The choices for a hole. Those that are ``final`` do not lead back to its kind."""
    weighted = [*themes, *themes[1:]] if kind in ("do", "flow") else themes
    found = [x for theme in weighted for x in THEMES[theme].get(kind, ())]
    return [x for x in found if not (final and re.search(r"\$[pc]", x))]


def expand(draw, template, scope, depth=0):
    counter = f"k{len(scope.counters)}"
    nested = replace(scope, nesting=scope.nesting + 1)

    def fill(hole):
        if hole[1] == "k":
            return counter
        if hole[1] in ("block", "body"):
            counters = scope.counters + (counter,) * (hole[1] == "body")
            return indented(block(draw, replace(nested, counters=counters), 1, 2))
        if hole[1] == "step":
            inside = replace(scope, counters=(*scope.counters, counter))
            return indented(phrase(draw, "step", inside, 0))
        return phrase(draw, hole[1], scope, depth)

    return HOLE.sub(fill, template)


def phrase(draw, kind, scope, depth):
    if kind == "do":
        depth = -1
    elif kind in ("s", "v", "m") and (depth >= MAX_DEPTH or draw(st.integers(0, 3)) <= 2 * depth):
        kind += "0"
    options = templates(scope.themes, kind, final=depth > MAX_DEPTH)
    if kind == "i":
        options = [*options, *scope.counters * 4]
    return expand(draw, draw(st.sampled_from(options)), scope, depth + 1)


@st.composite
def statements(draw, scope):
    roll = draw(st.integers(0, 11))
    if roll >= 8 + scope.nesting and scope.nesting < MAX_NESTING:
        return expand(draw, draw(st.sampled_from(templates(scope.themes, "flow"))), scope)
    if roll == 7 and scope.nesting or roll == 6 and scope.counters:
        jumps = ["break", "continue"] * bool(scope.counters) + [f"return {scope.returns}"]
        return expand(draw, "if $c:\n    " + draw(st.sampled_from(jumps)), scope, depth=1)
    return phrase(draw, "do", scope, 0)


def block(draw, scope, least, most):
    return "\n".join(draw(st.lists(statements(scope), min_size=least, max_size=most)))


def indented(text):
    return textwrap.indent(text, "    ")


def mentions(text, name):
    return re.search(rf"\b{name}\b", text) is not None


def closure(draw, scope):
    scope = Scope(scope.without("closure").themes, nesting=1)
    body = expand(draw, "$S += np.sin(by)\n", scope) + block(draw, scope, 1, 2)
    body += expand(draw, "\nreturn $s", scope, depth=1)
    shared = ", ".join(name for name in ("s", "x", *VARIABLES) if mentions(body, name))
    return "def inner(by):\n" + indented(f"nonlocal {shared}\n{body}")


def recursive_step(draw, scope):
    """One or two calls of ``descend`` that are one level less deep, and what follows them."""
    call = "descend($s, $p, $p, n - 1)"
    steps = f"$S = {call}", f"total += {call} * {call}", f"if $c:\n    return {call}", call
    step = expand(draw, draw(st.sampled_from(steps)), scope, depth=1)
    return f"\nif n > 0:\n{indented(step)}\n{block(draw, scope, 1, 1)}"


def function(draw, name, parameters, scope, size):
    """A function that sets up the variables that it uses, and whose value depends on them all."""
    body = block(draw, scope, *size) + (recursive_step(draw, scope) if name == "descend" else "")
    last = expand(draw, scope.returns.removeprefix("$s"), scope, depth=1)
    if mentions(body + last, "inner"):
        body = closure(draw, scope) + "\n" + body
    parameters, setup, terms = list(parameters), [], ["s", "score(x)"]
    for variable, (values, term) in VARIABLES.items():
        if not mentions(body + last, variable):
            continue
        terms.append(term)
        if variable not in parameters:
            value = draw(st.sampled_from([x for x in values if x or name == "f"]))
            (setup if value else parameters).append(f"{variable} = {value}" if value else variable)
    lines = [*setup, body, f"return math.sin({' + '.join(terms)}){last}"]
    return f"def {name}({', '.join(parameters)}):\n" + indented("\n".join(lines)) + "\n"


@st.composite
def programs(draw, themes=()):
    """Each has the ``themes`` among its own."""
    others = st.lists(
        st.sampled_from(list(THEMES)[1:]),
        min_size=2 - bool(themes),
        max_size=4 - len(themes),
        unique=True,
    )
    reverse = draw(st.sampled_from(["grad", "vjp"]))
    scope = Scope(
        ("core", *themes, *draw(others)), "$s" if reverse == "grad" else "$s, np.asarray($v)"
    )
    source = function(draw, "f", ["s", "x", "n"], scope, size=(2, 4))
    scope = Scope(scope.without("helper", "closure", "recursion", "many calls").themes, nesting=1)
    for name in "helper", "descend":
        if mentions(source, name):
            source = function(draw, name, ["s", "x", "y", "n"], scope, (1, 2)) + "\n\n" + source
    source = IMPORTS + source
    return Program(source, reverse, draw(st.integers(0, 99)), draw(st.integers(0, 3)) == 3)


def search(test, seed, themes=()):
    """Call ``test`` on the simplest program and then on that of the seed, and shrink a failure.

    One long run would spend most of its examples on variations of earlier ones, so each program
    has a run of its own.
    """
    settings = hypothesis.settings(
        max_examples=2,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    hypothesis.seed(seed)(settings(hypothesis.given(programs(themes))(test)))()


def program_for(seed, themes=()):
    drawn = []
    search(lambda program: drawn.append(program), seed, themes)
    return drawn[-1]

"""Choose the functions that a command works on, and join each with its options."""

from __future__ import annotations

import difflib
import inspect
import sys
import unicodedata
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from types import ModuleType
from typing import Any

from adcompiler import aot, targets
from adcompiler.api.operators import FIRST, make_request
from adcompiler.cli.loading import UsageError
from adcompiler.custom.markers import NonDifferentiable
from adcompiler.custom.rules import CustomRule
from adcompiler.runtime.derivative import Derivative
from adcompiler.specialize.core.overrides import override_of


def split_place(place: str) -> tuple[str, list[str]]:
    """``MODULE[:FUNCTION]`` as the module and a list of names. A drive letter is no module."""
    module, colon, name = place.rpartition(":")
    is_name = all(part.isidentifier() for part in name.split(".")) and not name.endswith(".py")
    return (module, [name]) if colon and is_name else (place.removesuffix(":"), [])


def subjects(module: ModuleType, names: Sequence[str], options: Namespace) -> list[aot.Subject]:
    """The named functions; with no names, the decorated ones, or else the public ones."""
    known = dict(_functions(module))
    chosen = [_resolved(name, known, module) for name in names] or _by_default(known, module)
    if not chosen:
        raise UsageError(f"{module.__name__} has no public function with a parameter")
    signatures: dict[str, aot.Signature] = {}
    for text in options.signature:
        signature = aot.Signature.parse(text, vars(module))
        methods = [name for name in chosen if name.rpartition(".")[2] == signature.function]
        name = _resolved(methods[0] if len(methods) == 1 else signature.function, known, module)
        if signatures.setdefault(name, signature) is not signature:
            raise UsageError(f"there are two signatures for {name}")
    if (spare := sorted(signatures.keys() - chosen)) and not signatures.keys() >= set(chosen):
        raise UsageError(
            f"there is a signature for {spare[0]}, but the command is for {', '.join(chosen)}"
        )
    chosen = list(dict.fromkeys(chosen))
    examples = _examples(options.example, {name: known[name] for name in chosen}, module)
    if both := sorted(examples.keys() & signatures.keys()):
        raise UsageError(f"{both[0]} has both a signature and an example: give one of them")
    made = {x: _subject(module, x, known[x], signatures.get(x), options) for x in chosen}
    return [replace(subject, example=examples.get(name)) for name, subject in made.items()]


def _examples(
    texts: Sequence[str], functions: dict[str, Any], module: ModuleType
) -> dict[str, aot.ExampleCall]:
    found: dict[str, aot.ExampleCall] = {}
    for text in texts:
        example = aot.ExampleCall.evaluate(text, vars(module))
        calls = {name: call for name, x in functions.items() if (call := example.calls(x))}
        if not calls:
            raise UsageError(
                f"the example {text!r} calls another function: the command is for "
                f"{', '.join(functions)}"
            )
        if again := sorted(calls.keys() & found.keys()):
            raise UsageError(f"there are two examples for {again[0]}")
        found |= calls
    return found


@contextmanager
def running_examples(subjects: Sequence[aot.Subject]) -> Iterator[None]:
    """Run them last, since that may change their arguments or the module's data.

    If one raises, that says more than whatever compiling it gave.
    """
    try:
        yield
    finally:
        if not isinstance(sys.exception(), KeyboardInterrupt):
            for example in filter(None, (subject.example for subject in subjects)):
                example.run()


def _functions(module: ModuleType) -> Iterator[tuple[str, Any]]:
    for name, value in list(vars(module).items()):
        if isinstance(value, type):
            own = [base for base in value.__mro__ if base.__module__ == module.__name__]
            for method in dict.fromkeys(key for base in own for key in vars(base)):
                found = getattr(value, method, None)
                if (
                    inspect.isfunction(found)
                    or inspect.ismethod(found)
                    or isinstance(found, Derivative)
                ):
                    yield f"{name}.{method}", found
        elif callable(value):
            yield name, value


def _resolved(name: str, known: dict[str, Any], module: ModuleType) -> str:
    name = unicodedata.normalize("NFKC", name)  # As Python does to the names in a file.
    if name in known:
        return name
    methods = [x for x in known if x.endswith(f".{name}")]
    close = methods or difflib.get_close_matches(name, known, n=1)
    hint = f"; did you mean {close[0]}?" if close else ""
    raise UsageError(f"{module.__name__} has no function {name}{hint}")


def _by_default(known: dict[str, Any], module: ModuleType) -> list[str]:
    own = {
        name: value
        for name, value in known.items()
        if getattr(value, "__module__", None) == module.__name__
    }
    derivatives = {name: value for name, value in own.items() if isinstance(value, Derivative)}
    if decorated := [x for x, d in derivatives.items() if getattr(d, "__qualname__", None) == x]:
        return decorated
    overrides = list(map(override_of, known.values()))
    rules = [rule for x in overrides if isinstance(x, CustomRule) for rule in (x.vjp, x.jvp)]
    return [
        name
        for name, value in own.items()
        if name in vars(module).get("__all__", own)
        and not (
            name.startswith("_")
            or "." in name
            or name in derivatives
            or any(value is x for x in rules)
        )
        and not isinstance(override_of(value), NonDifferentiable)
        and inspect.isfunction(inspect.unwrap(value))
        and inspect.signature(value).parameters
    ]


def _subject(
    module: ModuleType, name: str, value: Any, signature: aot.Signature | None, options: Namespace
) -> aot.Subject:
    request, target = make_request(FIRST, None, False, False), "numpy"
    place = aot.Place(module.__name__, f".{name}" + ".primal" * isinstance(value, Derivative))
    if isinstance(value, Derivative):
        request, target, value = value.request, value.target, value.primal
    if options.argnums is not None:
        request = make_request(options.argnums, None, request.has_aux, request.with_value)
    try:
        targets.require(target := options.target or target)
    except ImportError as error:
        raise UsageError(str(error)) from None
    return aot.Subject(
        name.replace(".", "_"),
        value,
        request,
        target,
        signature,
        aot.class_of(value),
        narrows_pullback=options.argnums is not None,
        place=place,
    )

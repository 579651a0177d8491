"""The commands. Each gives whether all is well, and its docstring is its help."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from adcompiler import aot
from adcompiler.cli import files, terminal
from adcompiler.cli.catalogue import NUMPY, SCIPY, STANDARD, catalogue
from adcompiler.cli.loading import UsageError, load
from adcompiler.cli.selection import running_examples, split_place, subjects
from adcompiler.diagnostics import Entry
from adcompiler.errors import CompileError

Command = Callable[[Namespace], bool]


def show(options: Namespace) -> bool:
    """Print the generated source of one function."""
    place, names = split_place(options.place)
    if not names:
        raise UsageError(f"name a function after the module, as in {place}:loss")
    (subject,) = subjects(load(place), names, options)
    with running_examples([subject]):
        source = _source(subject, options.mode)
    terminal.code(source)
    return True


def _source(subject: aot.Subject, mode: aot.Mode | None) -> str:
    gradient: aot.Mode = "value_and_grad" if subject.request.with_value else "grad"
    try:
        return aot.source(subject, gradient if mode in (None, "grad") else mode, strict=True)
    except TypeError as error:
        if mode is not None:
            raise CompileError(str(error), "give --mode vjp or --mode jvp") from None
        terminal.note(f"this is the vjp, because {error}")
        return aot.source(subject, "vjp", strict=True)


def compile_(options: Namespace) -> bool:
    """Write a module with derivatives of each function."""
    place, names = split_place(options.place)
    module, path = load(place), Path(options.output)
    files.require_output(path, module)
    chosen = subjects(module, [*names, *options.function], options)
    with running_examples(chosen):
        output = aot.compile_module(chosen, module.__name__, options.emit)
    files.require_usable(path, output)
    if options.check:
        if not (is_current := files.holds(path, output.source)):
            state = "is out of date" if path.exists() else "does not exist"
            terminal.error(f"{path} {state}: run the same command without --check")
        return is_current
    files.write_atomically(path, output.source)
    terminal.line(f"wrote {path} with {', '.join(subject.name for subject in chosen)}")
    for needed, reasons in output.needs.items():
        terminal.note(f"{path} imports {needed} ({'; '.join(reasons)})")
    for remark in output.remarks:
        terminal.note(remark)
    return True


def explain(options: Namespace) -> bool:
    """List the lines that would be refused, are dynamic, or stay in Python."""
    place, names = split_place(options.place)
    is_well = True
    for subject in subjects(load(place), names, options):
        try:
            with running_examples([subject]):
                report = aot.explain(subject)
        except CompileError as error:
            terminal.error(str(error))
            is_well = False
            continue
        terminal.line(report.summary, "bold")
        if rows := [(status, _place(entry), entry.reason) for status, entry in report.rows()]:
            terminal.table(("Status", "Line", "Reason"), rows)
        is_well &= not report.refused
    return is_well


def _place(entry: Entry) -> str:
    return f"{entry.file.removeprefix(os.getcwd() + os.sep)}:{entry.line}"


def rules(options: Namespace) -> bool:
    """List the library functions that are differentiable, marked as constant or unsupported."""
    word = options.word.lower()
    word = f"numpy.{word[3:]}" if word.startswith("np.") else word
    known = [x for x in catalogue(STANDARD + NUMPY + SCIPY) if x.result != "unknown"]
    if rows := [(x.name, x.result, x.how) for x in known if word in x.name.lower()]:
        terminal.table(("Function", "Result", "Rule"), rows)
    else:
        terminal.note(f"no function with a rule has {options.word!r} in its name")
    return True

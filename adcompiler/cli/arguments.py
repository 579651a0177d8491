"""The grammar of the command line."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from importlib import metadata

from adcompiler import aot
from adcompiler.cli import commands
from adcompiler.targets import TARGETS

_STATUS = (
    "MODULE is a path or a dotted name. The exit status is 0, 1 for a refusal or a stale file, or "
    "2 for wrong usage or a module that cannot be loaded."
)


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="adcompiler",
        description="Differentiate plain Python and NumPy ahead of time.",
        epilog=_STATUS,
    )
    parser.add_argument("--version", action="version", version=f"adcompiler {_version()}")
    choices = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, run: commands.Command, typed: bool = True) -> argparse.ArgumentParser:
        summary = str(run.__doc__)
        parents = [_typing_options()] if typed else []
        found = choices.add_parser(
            name,
            help=summary,
            description=summary,
            parents=parents,
            epilog=_STATUS if typed else None,
        )
        found.set_defaults(run=run)
        return found

    show = command("show", commands.show)
    show.add_argument("place", metavar="MODULE:FUNCTION")
    show.add_argument(
        "--mode",
        choices=["grad", "vjp", "jvp"],
        help="the derivative to print (default: grad, or vjp if the value is no scalar)",
    )

    compile_ = command("compile", commands.compile_)
    compile_.add_argument("place", metavar="MODULE")
    compile_.add_argument(
        "-o", "--output", required=True, metavar="OUT.py", help="the file to write"
    )
    compile_.add_argument(
        "--function",
        action="append",
        default=[],
        metavar="NAME",
        help="a function or Class.method; may be repeated (default: those decorated with grad or "
        "value_and_grad, or else every public function)",
    )
    compile_.add_argument(
        "--emit",
        type=_modes,
        default=aot.FIRST_ORDER,
        metavar="KIND[,KIND...]",
        help=f"what to write, from {', '.join(aot.MODES)} (default: the first four)",
    )
    compile_.add_argument(
        "--check", action="store_true", help="write nothing, and exit 1 if OUT.py is out of date"
    )

    command("explain", commands.explain).add_argument("place", metavar="MODULE[:FUNCTION]")
    command("rules", commands.rules, typed=False).add_argument(
        "word", nargs="?", default="", metavar="WORD", help="list only the names that contain this"
    )
    return parser.parse_args(_with_joined_argnums(argv))


def _typing_options() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(add_help=False)
    options.add_argument(
        "--target",
        choices=list(TARGETS),
        help="the array library (default: the decorator's, or numpy)",
    )
    options.add_argument(
        "--argnums",
        type=_positions,
        metavar="N[,N...]",
        help="the positions to differentiate (default: the decorator's, or 0)",
    )
    options.add_argument(
        "--signature",
        action="append",
        default=[],
        help="the types of one function, as in 'loss(f64[:], f32[:, :], int)'; may be repeated",
    )
    options.add_argument(
        "--example",
        action="append",
        default=[],
        metavar="CALL",
        help="a call to take the types of one function from, as in 'loss(np.ones(3), load())', "
        "which is evaluated in the module and run; may be repeated",
    )
    return options


def _modes(text: str) -> list[aot.Mode]:
    """In a fixed order, so that the same choice gives the same bytes."""
    words = {word.strip() for word in text.split(",")}
    if unknown := sorted(words.difference(aot.MODES)):
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(aot.MODES)}")
    return [mode for mode in aot.MODES if mode in words]


def _positions(text: str) -> int | tuple[int, ...]:
    """As in Python, a comma makes a tuple, and so a tuple of gradients."""
    try:
        found = tuple(map(int, text.strip("()[] ").removesuffix(",").split(",")))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected 0 or 0,1 and so on, not {text!r}") from None
    return found if "," in text else found[0]


def _with_joined_argnums(argv: Sequence[str]) -> list[str]:
    """Read ``--argnums 0 1`` as ``--argnums 0,1``. With ``nargs`` it would swallow MODULE."""
    joined: list[str] = []
    for word in argv:
        if joined[-2:-1] == ["--argnums"] and re.fullmatch(r"-?\d+,?", word):
            joined[-1] = f"{joined[-1].removesuffix(',')},{word}"
        else:
            joined.append(word)
    return joined


def _version() -> str:
    try:
        return metadata.version("adcompiler")
    except metadata.PackageNotFoundError:
        return "(not installed)"

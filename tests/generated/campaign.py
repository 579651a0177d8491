"""Check many generated programs, one for each seed.

    python tests/generated/campaign.py --count 5000 --journal build/interpreted.jsonl
    python tests/generated/campaign.py --count 300 --jit --journal build/compiled.jsonl

A run that is started again with its journal goes on where it stopped. Only distinct programs that
pass count; with --jit, only those in which a compiled kernel ran. The exit status is 1 if there was
a fault, and --shrink SEED then reduces its program to a small one. A refusal is a fault, except in
a program that keeps a result for its last point.
"""

import argparse
import gc
import json
import os
import sys
import time
import traceback
from collections import Counter
from pathlib import Path

import hypothesis
from checking import check
from grammar import THEMES
from oracle import UnfitError, fingerprint
from routes import ALL_ROUTES, NESTED_ROUTES, ROUTES
from strategies import program_for, search

import adcompiler as ad

MAX_FAULTS = 20


def verdict(program, **options):
    """What came of a program, as the labels that it is counted under. A fault is raised."""
    try:
        seen = check(program, **options)
    except UnfitError as error:
        return [f"discarded: {error}"]
    except ad.CompileError as error:
        if not program.has_cache:
            raise
        return [f"refused: {error.cause}"]
    facts = {
        "wholly typed": seen["default", "typed"] and not seen["default", "dynamic"],
        "ran a kernel": seen["native", "kernels"],
        "raised at some point": seen["raising"],
    }
    return ["passed", *(label for label, holds in facts.items() if holds)]


def shrink(seed, themes=(), **options):
    """Raise the fault of a seed's program, if it has one, in the smallest form to be found."""
    routes = options.pop("routes", ROUTES)

    def test(program):
        nonlocal routes
        hypothesis.note(str(program))
        try:
            verdict(program, routes=routes, **options)
        except Exception as error:
            routes = getattr(error, "routes", routes)
            raise

    search(test, seed, themes)


def entry_for(seed, program, alternate=False, **options):
    if alternate:
        options["native"] = ["reverse" if seed % 3 else "forward"]
    start = time.process_time()
    try:
        labels = verdict(program, **options)
    except Exception:
        labels = ["fault"]
        print(f"seed {seed}: {program}\n{traceback.format_exc(-3)}", flush=True)
    seconds = round(time.process_time() - start, 3)
    return {"seed": seed, "name": fingerprint(program), "labels": labels, "seconds": seconds}


def run(seed, count, journal, themes=(), **options):
    """Give how many distinct programs have each label, those already in the journal included."""
    journal.parent.mkdir(parents=True, exist_ok=True)
    journal.touch()
    entries = {x["name"]: x for x in map(json.loads, journal.read_text().splitlines())}
    tally = Counter(label for entry in entries.values() for label in entry["labels"])
    seed = max([seed, *(entry["seed"] + 1 for entry in entries.values())])
    counted = "ran a kernel" if options.get("jit") else "passed"
    while tally[counted] < count and tally["fault"] < MAX_FAULTS:
        program = program_for(seed, themes)
        if fingerprint(program) not in entries:
            entry = entries[fingerprint(program)] = entry_for(seed, program, **options)
            tally.update(entry["labels"])
            with journal.open("a") as file:
                print(json.dumps(entry), file=file)
        seed += 1
    return tally


def main():
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100, help="how many programs must pass")
    parser.add_argument("--jit", action="store_true", help="compile kernels with Numba")
    parser.add_argument(
        "--alternate", action="store_true", help="run native code in one mode, chosen by the seed"
    )
    parser.add_argument(
        "--theme", action="append", default=[], choices=list(THEMES)[1:], help="in every program"
    )
    parser.add_argument("--order", type=int, choices=(1, 2), default=1, help="of the derivatives")
    parser.add_argument("--journal", type=Path, default=Path("build/generated.jsonl"))
    parser.add_argument("--shrink", type=int, metavar="SEED")
    given = parser.parse_args()
    os.environ["ADCOMPILER_CACHE"] = "off"  # These programs would flood the user's.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)  # Compiling makes many cycles, and few of them last.
    options = {"jit": given.jit, "order": given.order, "themes": tuple(given.theme)}
    options["routes"] = NESTED_ROUTES if given.order == 2 else ALL_ROUTES
    if given.shrink is not None:
        return shrink(given.shrink, **options)
    tally = run(given.seed, given.count, given.journal, alternate=given.alternate, **options)
    for label, number in tally.most_common():
        print(f"{number:6} {label}")
    return tally["fault"] > 0


if __name__ == "__main__":
    sys.exit(main())

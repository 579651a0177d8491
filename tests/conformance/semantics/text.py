"""Numbers that become text. Output changes nothing, and reading it back never gives a zero."""

import argparse
import configparser
import contextlib
import csv
import io
import json
import logging
import pprint
import string
import sys
import tempfile
import textwrap

import numpy as np
from scipy import special


def vector():
    return np.array([0.7, -1.3, 0.4, 1.9, -0.6])


def score(a):
    """Nonlinear, and different for every position."""
    return np.sum(np.sin(a) * np.arange(1.0, a.size + 1).reshape(a.shape))


def json_for_logging(x):
    print(json.dumps({"loss": float(x[0] * x[1]), "x": x.tolist()}))
    return score(x)


def case_json_for_logging():
    return dict(f=json_for_logging, args=(vector(),))


def csv_for_logging(x):
    csv.writer(io.StringIO()).writerow([1, x[0] * x[1]])
    return score(x)


def case_csv_for_logging():
    return dict(f=csv_for_logging, args=(vector(),))


def formats_of_every_kind(x):
    print(
        "%8.3f %r" % (x[0], float(x[1])),
        "{0:.2e} {v}".format(x[2], v=x),
        f"{x[3]=:>{8}.2f}",
        np.round(x, 2),
        sep="|",
    )
    sys.stdout.write(
        string.Template("$a\n").substitute(a=x[0])
        + textwrap.fill(str(x))
        + np.format_float_scientific(x[0], 2)
        + x[0].__format__(".1f")
        + x.__repr__()
    )
    pprint.pp({"a": x[0]})
    return score(x)


def case_formats_of_every_kind():
    return dict(f=formats_of_every_kind, args=(vector(),))


def file_output(x):
    with tempfile.TemporaryFile("w+") as f:
        f.write(f"{x[0]}\n")
        print(*x, file=f)
        f.writelines(f"{v}\n" for v in x)
    return score(x)


def case_file_output():
    return dict(f=file_output, args=(vector(),))


def label_then_ordinary_work(x):
    label = "run-%.2f" % x[0]
    rng = np.random.default_rng(1)
    grid = (
        np.linspace(0, 1, 5, dtype="float64")
        + np.pad(np.ones(3), 1, "edge")
        + rng.normal(size=5)
        + float("inf") ** -1
    )
    return (
        score(x * grid)
        + np.einsum("i,i", grid, grid)
        + np.finfo("float64").eps
        + 0 * len(label)
        + {"a": 1.0}.get("a")
    )


def case_label_then_ordinary_work():
    return dict(f=label_then_ordinary_work, args=(vector(),))


def compiled_function_only_compared(x):
    with np.errstate(all="ignore"):
        if special.modstruve(0.0, x[0]) > 0:
            return score(x)
    return x[0]


def case_compiled_function_only_compared():
    return dict(f=compiled_function_only_compared, args=(vector(),))


def text_stored_into_array(x):
    a = np.zeros(1)
    a[0] = repr(float(x[0]))
    return a[0] * x[1]


def case_text_stored_into_array():
    return dict(f=text_stored_into_array, args=(vector(),), may_refuse=True)


def text_through_configparser(x):
    parser = configparser.ConfigParser()
    parser["model"] = {"k": repr(float(x[0]))}
    return parser.getfloat("model", "k") * x[1]


def case_text_through_configparser():
    return dict(f=text_through_configparser, args=(vector(),), may_refuse=True)


def text_through_argparse(x):
    parser = argparse.ArgumentParser()
    parser.add_argument("--k", type=float)
    return parser.parse_args([f"--k={float(x[0])!r}"]).k * x[1]


def case_text_through_argparse():
    return dict(f=text_through_argparse, args=(vector(),), may_refuse=True)


def text_through_csv_reader(x):
    return next(csv.reader([repr(float(x[0]))], quoting=csv.QUOTE_NONNUMERIC))[0] * x[1]


def case_text_through_csv_reader():
    return dict(f=text_through_csv_reader, args=(vector(),), may_refuse=True)


def text_through_redirected_print(x):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        print(x[0])
    return float(out.getvalue()) * x[1]


def case_text_through_redirected_print():
    return dict(f=text_through_redirected_print, args=(vector(),), may_refuse=True)


def text_through_exec(x):
    space = {}
    exec(f"k = {float(x[0])!r}", space)
    return space["k"] * x[1]


def case_text_through_exec():
    return dict(f=text_through_exec, args=(vector(),), may_refuse=True)


def text_through_json_decoder(x):
    return json.JSONDecoder().decode(str(x.tolist()))[0] * x[1]


def case_text_through_json_decoder():
    return dict(f=text_through_json_decoder, args=(vector(),), may_refuse=True)


def hex_round_trip(x):
    return float.fromhex(float(x[0]).hex()) * x[1]


def case_hex_round_trip():
    return dict(f=hex_round_trip, args=(vector(),), may_refuse=True)


def text_kept_inside_print(x):
    print(s := f"{float(x[0])!r}")
    return float(s) * x[1]


def case_text_kept_inside_print():
    return dict(f=text_kept_inside_print, args=(vector(),), may_refuse=True)


def remember(v, box):
    box.append(repr(float(v)))
    return v


def text_kept_by_helper_inside_print(x):
    box = []
    print(f"{remember(x[0], box)}")
    return float(box[0]) * x[1]


def case_text_kept_by_helper_inside_print():
    return dict(f=text_kept_by_helper_inside_print, args=(vector(),), may_refuse=True)


def logging_to_stream_read_back(x):
    b = io.StringIO()
    log = logging.Logger("b")
    log.addHandler(logging.StreamHandler(b))
    log.warning("%r", float(x[0]))
    return float(b.getvalue()) * x[1]


def case_logging_to_stream_read_back():
    return dict(f=logging_to_stream_read_back, args=(vector(),), may_refuse=True)


def print_with_helper_then_parse(x):
    print(f"{score(x):.3f} {np.sum(x)}", ", ".join(f"{v:.1f}" for v in x), "%d" % (len(x) % 2))
    return x[0] * float("2.5") * x[1]


def case_print_with_helper_then_parse():
    return dict(f=print_with_helper_then_parse, args=(vector(),))

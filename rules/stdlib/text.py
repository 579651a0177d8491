"""Movers that turn numbers into text: formatting, ``json``, ``csv``, ``print`` and ``logging``."""

import csv
import io
import json
import logging
import pprint
import re
import warnings

import numpy as np

from adcompiler_rules.movers import CONTAINERS, KEPT, SHOWN, methods, moves

LEVELS = "debug info warning error exception critical log"
NUMBERS = float, complex, np.ndarray, np.generic, np.float32, np.float64, np.complex128
moves(str, repr, ascii, format, str.format, str.format_map, str.__mod__, pprint.pformat, **KEPT)
moves(np.array2string, np.array_str, np.array_repr, np.format_float_positional, **KEPT)
moves(np.format_float_scientific, bytes.__mod__, float.hex, **KEPT)
moves(*methods(*NUMBERS, *CONTAINERS, object, names="__repr__ __str__ __format__"), **KEPT)
moves(json.dumps, json.dump, calls=("default",), **KEPT)
moves(*methods(type(csv.writer(io.StringIO())), names="writerow writerows"), iterates=(1,), **KEPT)
moves(str.join, io.TextIOWrapper.writelines, iterates=(1,))
moves(re.Pattern.sub, calls=(1, "repl"), when=lambda *args: len(args) > 1 and callable(args[1]))
moves(print, pprint.pprint, pprint.pp, **SHOWN)
moves(*methods(logging.Logger, logging.LoggerAdapter, names=LEVELS), cites=True, **SHOWN)
moves(warnings.warn, *(getattr(logging, name) for name in LEVELS.split()), cites=True, **SHOWN)

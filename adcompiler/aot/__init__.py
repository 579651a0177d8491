"""Compile from declared types, with no example arguments, into modules that run by themselves."""

from adcompiler.aot.assembly import Output
from adcompiler.aot.compiling import compile_module, explain, source
from adcompiler.aot.derivatives import FIRST_ORDER, MODES, Mode
from adcompiler.aot.examples import ExampleCall
from adcompiler.aot.places import Place
from adcompiler.aot.signatures import Signature, SignatureError
from adcompiler.aot.subjects import Subject, class_of

__all__ = [
    "FIRST_ORDER",
    "MODES",
    "ExampleCall",
    "Mode",
    "Output",
    "Place",
    "Signature",
    "SignatureError",
    "Subject",
    "class_of",
    "compile_module",
    "explain",
    "source",
]

"""Compile from declared types, with no example arguments, into modules that run by themselves."""

from adcompiler.aot.assembly import Output
from adcompiler.aot.compiling import compile_module, explain, source
from adcompiler.aot.derivatives import Mode
from adcompiler.aot.places import Place
from adcompiler.aot.signatures import Signature, SignatureError
from adcompiler.aot.subjects import Subject, class_of

__all__ = [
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

"""Source for the functions that installed packages generate with ``exec`` and ``eval``.

A user can move their own code to a file, but not a package's. Such functions mostly forward their
arguments or hold one formula, so only straight-line code is read back. The text is accepted only if
it compiles to the very instructions that it was read from.
"""

from __future__ import annotations

import dis
import inspect
import linecache
from types import CodeType, FunctionType
from typing import Any

from adcompiler.frontend.bytecode import parameter_names, same_program
from adcompiler.frontend.functions import CodeTable
from adcompiler.objects.libraries import installed_package

_SILENT = {"RESUME", "NOP", "PRECALL", "PUSH_NULL", "EXTENDED_ARG"}
_twins: CodeTable[CodeType | bool] = CodeTable()


def with_source(function: FunctionType) -> FunctionType | None:
    """An equal function that has source code."""
    code = function.__code__
    files = code.co_filename, str(function.__globals__.get("__file__"))
    if code.co_freevars or not any(map(installed_package, files)):
        return None
    if (twin := _twins.get(code)) is None:
        twin = _twins[code] = _compiled_again(code) or False
    if isinstance(twin, bool):
        return None
    equal = FunctionType(twin, function.__globals__, None, function.__defaults__)
    equal.__kwdefaults__ = function.__kwdefaults__
    return equal


def _compiled_again(code: CodeType) -> CodeType | None:
    name = f"<{code.co_name} reconstructed at {id(code):#x}>"
    try:
        text = _definition(code, _Reader(code).statements)
        twin = next(x for x in compile(text, name, "exec").co_consts if isinstance(x, CodeType))
    except (LookupError, SyntaxError, TypeError, AttributeError):
        return None
    if not same_program(code, twin):
        return None
    linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
    return twin


def _definition(code: CodeType, statements: list[str]) -> str:
    names, count = list(parameter_names(code)), code.co_argcount
    double_star = [f"**{names.pop()}"] if code.co_flags & inspect.CO_VARKEYWORDS else []
    star = (
        [f"*{names.pop()}"] if code.co_flags & inspect.CO_VARARGS else ["*"] * bool(names[count:])
    )
    parameters = [*names[:count], *star, *names[count:], *double_star]
    if code.co_posonlyargcount:
        parameters.insert(code.co_posonlyargcount, "/")
    if code.co_name == "<lambda>":
        return f"lambda {', '.join(parameters)}: {statements[0].removeprefix('return ')}\n"
    return "\n    ".join([f"def {code.co_name}({', '.join(parameters)}):", *statements]) + "\n"


class _Display(list[str]):
    """The items of a tuple, list or dict, which may yet become the arguments of a call."""

    brackets = "()"

    def __str__(self) -> str:
        return self.brackets[0] + "".join(f"{item}, " for item in self) + self.brackets[1]


class _Reader:
    """Runs the instructions on a stack of text. Any that it does not know raises LookupError."""

    def __init__(self, code: CodeType) -> None:
        self.statements: list[str] = []
        self._code = code
        self._stack: list[Any] = []
        self._keywords: tuple[str, ...] = ()
        self._previous = ""
        for step in dis.get_instructions(code):
            if step.opname not in _SILENT:
                self._read(step)
            self._previous = step.opname

    def _pop(self, count: int) -> list[Any]:
        return [self._stack.pop() for _ in range(count)][::-1]

    def _push(self, items: Any, brackets: str) -> None:
        self._stack.append(display := _Display(items))
        display.brackets = brackets

    def _read(self, step: dis.Instruction) -> None:
        stack, value, count = self._stack, step.argval, step.arg or 0
        match step.opname:
            case "LOAD_CONST" if type(value) is tuple:
                self._push(map(repr, value), "()")
            case "LOAD_CONST" | "LOAD_SMALL_INT":
                stack.append(repr(value) if isinstance(value, str) else f"({value!r})")
            case name if name.startswith(("LOAD_FAST", "LOAD_GLOBAL")):
                stack += value if isinstance(value, tuple) else [value]
            case "LOAD_ATTR" | "LOAD_METHOD":
                stack.append(f"{stack.pop()}.{value}")
            case "UNARY_NEGATIVE":
                stack.append(f"(-{stack.pop()})")
            case "BINARY_OP" | "BINARY_SUBSCR":
                left, right = self._pop(2)
                is_item = step.argrepr in ("", "[]")
                stack.append(f"{left}[{right}]" if is_item else f"({left} {step.argrepr} {right})")
            case "BUILD_TUPLE" | "BUILD_LIST":
                self._push(map(str, self._pop(count)), "()" if "TUPLE" in step.opname else "[]")
            case "BUILD_MAP":
                parts = self._pop(2 * count)
                self._push(map("{}: {}".format, parts[::2], parts[1::2]), "{}")
            case "BUILD_CONST_KEY_MAP":
                self._push(map("{}: {}".format, stack.pop(), self._pop(count)), "{}")
            case "LIST_APPEND" | "LIST_EXTEND" | "DICT_MERGE":
                item, stars = (
                    stack.pop(),
                    ("LIST_APPEND", "LIST_EXTEND", "DICT_MERGE").index(step.opname),
                )
                stack[-1].append(f"{'*' * stars}{item}")
            case "LIST_TO_TUPLE" | "CALL_INTRINSIC_1":
                stack[-1].brackets = "()"
            case "KW_NAMES":
                self._keywords = self._code.co_consts[count]
            case "CALL" | "CALL_KW":
                names = (
                    [x.strip("'") for x in stack.pop()] if "KW" in step.opname else self._keywords
                )
                labels = [""] * (count - len(names)) + [f"{name}=" for name in names]
                self._call(list(map("{}{}".format, labels, self._pop(count))))
            case "CALL_FUNCTION_EX":
                # From Python 3.14 on it has no flag, and a null stands for no keywords.
                has_keywords = self._previous != "PUSH_NULL" if step.arg is None else count
                keywords = [*map(_as_keyword, stack.pop())] if has_keywords else []
                given = stack.pop()
                self._call([*(given if isinstance(given, _Display) else [f"*{given}"]), *keywords])
            case "STORE_FAST":
                self.statements.append(f"{value} = {stack.pop()}")
            case "STORE_ATTR":
                self.statements.append(f"{stack.pop()}.{value} = {stack.pop()}")
            case "POP_TOP":
                self.statements.append(str(stack.pop()))
            case "RETURN_VALUE" | "RETURN_CONST":
                self.statements.append(
                    f"return {repr(value) if 'CONST' in step.opname else stack.pop()}"
                )
            case _:
                raise LookupError(step.opname)

    def _call(self, arguments: list[str]) -> None:
        self._stack.append(f"{self._stack.pop()}({', '.join(arguments)})")
        self._keywords = ()


def _as_keyword(item: str) -> str:
    return item if item.startswith("**") else item[1:].replace("': ", "=", 1)

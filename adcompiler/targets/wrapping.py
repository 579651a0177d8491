"""Break a long line of Python into lines that fit.

The line is read as a tree of brackets. What does not fit is cut at its loosest operator or at its
commas, and as many pieces go on each line as it has room for. A piece that is still too long is cut
in the same way, inside its own brackets:

    d_rate += (unbroadcast(d_flux * gradient, rate.shape) * spacing
               + unbroadcast(d_storage * previous, rate.shape))
"""

from __future__ import annotations

import ast
import io
import keyword
import re
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass

WIDTH = 100
_LAST_ALIGNED_COLUMN = 48  # The contents of a bracket further right start on a line of their own.
_SHORTEST_COMMENT = 30  # So much is kept however deep it is indented.
_LOOSEST_FIRST = [
    set(operators.split())
    for operators in (",", "for", "if else", "or", "and", "< <= > >= == !=", "|", "^", "&", "+ -")
] + [{"*", "/", "//", "%", "@"}]
_BEFORE_AN_EXPRESSION = {"return", "raise", "if", "elif", "while", "for"}


@dataclass
class _Item:
    """A token, or an opening bracket with what it holds and the bracket that closes it."""

    space: str
    text: str
    inside: list[_Item] | None = None
    closing: str = ""

    def __str__(self) -> str:
        return self.space + self.text + "".join(map(str, self.inside or ())) + self.closing


def wrap(line: str) -> str:
    """One statement, or the header of one, with its indentation."""
    if len(line) <= WIDTH:
        return line
    code = line.lstrip()
    if code.startswith("#"):
        return line[: max(WIDTH - 4, len(line) - len(code) + _SHORTEST_COMMENT)].rstrip() + " ..."
    indent = len(line) - len(code)
    page = _Page(" " * indent)
    page.chain(_parenthesized(_nested(_tokens(code)), indent), indent, 0)
    return "\n".join(page.lines)


def pieces_of(text: str, width: int) -> list[str]:
    """``text`` cut after spaces, into pieces whose literals fit in ``width`` if its words do."""
    pieces = [""]
    for word in re.split(r"(?<= )", text):
        if pieces[-1] and len(repr(pieces[-1] + word)) > width:
            pieces.append("")
        pieces[-1] += word
    return pieces


def _literals(string: ast.expr, width: int) -> list[str]:
    """Literals that add up to a plain or formatted string."""
    words: list[ast.expr] = []
    for part in string.values if isinstance(string, ast.JoinedStr) else [string]:
        is_text = isinstance(part, ast.Constant)
        words += (
            map(ast.Constant, re.split(r"(?<= )", ast.literal_eval(part))) if is_text else [part]
        )
    lines: list[list[ast.expr]] = [[]]
    for word in words:
        if lines[-1] and len(_literal_of([*lines[-1], word])) > width:
            lines.append([])
        lines[-1].append(word)
    return [_literal_of(line) for line in lines]


def _literal_of(words: list[ast.expr]) -> str:
    if all(isinstance(word, ast.Constant) for word in words):
        return repr("".join(map(ast.literal_eval, words)))
    return ast.unparse(ast.JoinedStr(words))


def _tokens(code: str) -> Iterator[_Item]:
    """A formatted string is one token, as it was before Python 3.12."""
    end, start, depth = 0, 0, 0
    for token in tokenize.generate_tokens(io.StringIO(code).readline):
        kind = tokenize.tok_name[token.type]
        start = start if depth else token.start[1]
        depth += kind.endswith("STRING_START") - kind.endswith("STRING_END")
        if token.string.strip() and not depth:
            yield _Item(code[end:start], code[start : token.end[1]])
            end = token.end[1]


def _nested(tokens: Iterator[_Item], opening: _Item | None = None) -> list[_Item]:
    items: list[_Item] = []
    for token in tokens:
        if opening is not None and token.text in (")", "]", "}"):
            opening.closing = token.text
            break
        if token.text in ("(", "[", "{"):
            token.inside = _nested(tokens, token)
        items.append(token)
    return items


def _width(items: list[_Item]) -> int:
    return len("".join(map(str, items)).lstrip())


def _split(items: list[_Item]) -> list[list[_Item]]:
    """The pieces between the loosest separators: after each comma, or before each operator."""
    for separators in _LOOSEST_FIRST:
        pieces: list[list[_Item]] = [[]]
        for item, following in zip(items, [*items[1:], None], strict=True):
            separates = item.text in separators and following is not None and following.space
            if separates and item.text != "," and pieces[-1]:
                pieces.append([])
            pieces[-1].append(item)
            if separates and item.text == ",":
                pieces.append([])
        if len(pieces) > 1:
            return pieces
    return [items]


def _parenthesized(items: list[_Item], indent: int) -> list[_Item]:
    """Put brackets around each expression of a statement that needs them to be broken."""
    texts = [item.text for item in items]
    has_keyword = texts[0] in _BEFORE_AN_EXPRESSION
    is_other = not has_keyword and (keyword.iskeyword(texts[0]) or texts[-1] == ":")
    if is_other or ":" in texts[:-1] or not {"lambda", "from", "yield"}.isdisjoint(texts):
        return items
    ends = [k for k, text in enumerate(texts) if re.fullmatch(r":|([-+*/%@&|^]+|<<|>>)?=", text)]
    ends += [0] * has_keyword + ([texts.index("in")] if texts[0] == "for" else [])
    bounds, statement = [-1, *sorted(ends), len(items)], list[_Item]()
    is_broken = False
    for before, after in zip(bounds, bounds[1:], strict=False):
        part, is_last = items[before + 1 : after], after >= len(items) - 1
        # A target must leave room for its value to begin.
        overflows = indent + _width(items[:after]) > WIDTH - (1 if is_last else 20)
        overflows = overflows and not (is_broken and _width(part) < 30)
        room = WIDTH - indent - _width(items[: before + 1]) - 1
        is_stuck = is_last and not is_broken and _unbreakable(part) > room
        if overflows and part and (is_stuck or len(_split(part)) > 1):
            is_broken = True
            space, part[0].space = part[0].space, ""
            part = [_Item(space, "(", part, ")")]
        statement += [*part, *items[after : after + 1]]
    return statement


def _unbreakable(items: list[_Item]) -> int:
    """The width up to the first bracket that holds something."""
    first = next((place for place, item in enumerate(items) if item.inside), len(items))
    return _width(items[:first]) + 1


class _Page:
    """Each method leaves ``tail`` columns free at the end, for the brackets that follow."""

    def __init__(self, start: str) -> None:
        self.lines = [start]

    def fits(self, width: int) -> bool:
        return len(self.lines[-1]) + width <= WIDTH

    def write(self, text: str) -> None:
        self.lines[-1] += text if self.lines[-1].strip() else text.lstrip()

    def sequence(self, items: list[_Item], indent: int, tail: int) -> None:
        """Items inside brackets, whose further lines start at ``indent``."""
        pieces = _split(items)
        if len(pieces) == 1:
            self.chain(items, indent, tail, in_brackets=True)
            return
        was_broken = False
        for piece in pieces:
            room = tail if piece is pieces[-1] else 0
            if piece is not pieces[0] and (was_broken or not self.fits(1 + _width(piece) + room)):
                self.lines.append(" " * indent)
            count = len(self.lines)
            if self.fits(_width(piece) + room):
                self.write("".join(map(str, piece)))
            else:
                self.sequence(piece, indent, room)
            was_broken = len(self.lines) > count

    def chain(self, items: list[_Item], indent: int, tail: int, in_brackets: bool = False) -> None:
        """Items with no place to break between them, such as ``f(x).g(y)``."""
        for place, item in enumerate(items):
            rest = items[place + 1 :]
            stop = next((k for k, x in enumerate(rest) if x.inside), None)
            room = len("".join(map(str, rest[:stop])))
            room += tail if stop is None else len(rest[stop].space) + 1
            if self.fits(len(str(item)) + room):
                self.write(str(item))
            elif item.inside:
                self._bracket(item, indent, room)
            elif in_brackets and re.match("f?['\"]", item.text):
                self._string(item, indent, room)
            else:
                self.write(str(item))

    def _bracket(self, item: _Item, indent: int, tail: int) -> None:
        assert item.inside
        self.write(item.space + item.text)
        column, hanging = len(self.lines[-1]), indent + 4
        widest = max(map(_width, _split(item.inside))) + 1 + tail
        is_cramped = column > _LAST_ALIGNED_COLUMN or hanging + widest <= WIDTH < column + widest
        if is_cramped and column > hanging:
            self.lines.append(" " * (column := hanging))
        self.sequence(item.inside, column, tail + 1)
        self.write(item.closing)

    def _string(self, item: _Item, indent: int, tail: int) -> None:
        width = WIDTH - len(self.lines[-1]) - len(item.space) - tail
        first, *others = _literals(ast.parse(item.text, mode="eval").body, width)
        self.write(item.space + first)
        self.lines += [" " * indent + piece for piece in others]

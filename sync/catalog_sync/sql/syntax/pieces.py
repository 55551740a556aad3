"""Holds a statement's tokens as a tree of brackets, so that parts of it can be rewritten before sqlglot parses it."""

from collections.abc import Iterable

import msgspec
from sqlglot.tokenizer_core import Token, TokenType

_TOKEN_TYPES = {"(": TokenType.L_PAREN, ")": TokenType.R_PAREN, "[": TokenType.L_BRACKET, "]": TokenType.R_BRACKET}
_TOKEN_TYPES |= {",": TokenType.COMMA, "*": TokenType.STAR, "|>": TokenType.PIPE_GT, "AS": TokenType.ALIAS}
_CLOSERS = {"(": ")", "[": "]"}
STRINGS = {kind for kind in TokenType if kind.name.endswith("STRING")}
_QUOTED = {TokenType.IDENTIFIER, *STRINGS}


class Piece(msgspec.Struct, gc=False):
    """One token, or a pair of brackets with what lies between them."""

    token: Token
    word: str  # in upper case. Empty for what cannot be a keyword: a string, a quoted name, or a name after a dot
    inner: "list[Piece] | None" = None

    def make(self, *parts: "str | Piece | list[Piece]") -> "list[Piece]":
        """Join pieces and keywords. New tokens get this piece's position, so that an error points here."""
        made: list[Piece] = []
        for part in parts:
            if isinstance(part, str):
                made += [self.new(_TOKEN_TYPES.get(word) or TokenType[word], word) for word in part.split()]
            elif isinstance(part, list):
                made += part
            else:
                made.append(part)
        return made

    def named(self, name: str) -> "Piece":
        return self.new(TokenType.VAR, name)

    def quoted(self, pieces: "list[Piece]") -> "Piece":
        """Make a string of SQL that is not followed, so that a change to it can still be seen."""
        return self.new(TokenType.STRING, " ".join(word_of(token) or token.text for token in flatten(pieces)))

    def around(self, *parts: "str | Piece | list[Piece]", bracket: str = "(") -> "Piece":
        return Piece(self.make(bracket)[0].token, bracket, self.make(*parts))

    def new(self, kind: TokenType, text: str) -> "Piece":
        return Piece(Token(kind, text, self.token.line, self.token.col, self.token.start, self.token.end), text.upper())


def word_of(token: Token) -> str:
    return "" if token.token_type in _QUOTED else token.text.upper()


def nest(tokens: list[Token]) -> list[Piece] | None:
    """Group tokens by their brackets, or return None if the brackets do not match."""
    level: list[Piece] = []
    above: list[list[Piece]] = []
    before = ""
    for token in tokens:
        word = word_of(token)
        if word in _CLOSERS:
            above.append(level)
            level = []
            above[-1].append(Piece(token, word, level))
        elif word in (")", "]"):
            if not above or _CLOSERS[above[-1][-1].word] != word:
                return None
            level = above.pop()
        else:
            is_name = before in (".", "@") and word != "*"
            word = "" if is_name else word
            level.append(Piece(token, word))
        before = word
    return None if above else level


def flatten(pieces: list[Piece]) -> list[Token]:
    tokens = []
    for piece in pieces:
        tokens.append(piece.token)
        if piece.inner is not None:
            closer = _CLOSERS[piece.word]
            tokens += flatten(piece.inner)
            tokens.append(piece.new(_TOKEN_TYPES[closer], closer).token)
    return tokens


def words(pieces: list[Piece]) -> list[str]:
    return [piece.word for piece in pieces]


def split(pieces: list[Piece], separator: str = ",") -> list[list[Piece]]:
    """Split a list, though not inside a type such as `STRUCT<a INT64, b STRING>`. Empty parts are left out."""
    parts: list[list[Piece]] = [[]]
    depth = 0
    before = ""
    for piece in pieces:
        if piece.word == "<" and before in ("STRUCT", "ARRAY", "RANGE"):
            depth += 1
        elif piece.word == ">" and depth > 0:
            depth -= 1
        before = piece.word
        if piece.word == separator and not depth:
            parts.append([])
        else:
            parts[-1].append(piece)
    return [part for part in parts if part]


def listed(parts: Iterable[list[Piece]]) -> list[Piece]:
    """Join the parts with commas."""
    pieces: list[Piece] = []
    for part in parts:
        pieces += part[0].make(",", part)
    return pieces[1:]


def aliased(definition: list[Piece]) -> list[Piece]:
    """Turn `name AS expression` or `name = expression` into `expression AS name`."""
    name, _, *expression = definition
    return name.make(expression, "AS", name)

"""Turns a file's bytes into text and back."""

import codecs
import json

from catalog_sync.model.problem import Location, SyncError

MAX_CHARACTERS = 30_000_000  # what aliases or shared text may expand a file to


def decode(path: str, content: bytes, errors: str = "strict") -> str:
    try:
        return content.decode(json.detect_encoding(content), errors)
    except UnicodeDecodeError as error:
        location = Location(path, error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1)
        raise SyncError("encoding", "This line is not UTF-8.", "Save the file as UTF-8.", location) from None


def encode_like(content: bytes, text: str) -> bytes:
    """Encode the text with the encoding and the byte-order mark of `content`."""
    encoding = json.detect_encoding(content)
    if content.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):  # Python would write this machine's order
        return f"\ufeff{text}".encode(f"{encoding}-be")
    return text.encode(encoding)

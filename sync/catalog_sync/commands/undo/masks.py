"""A journal hides secrets with a mask. This finds the real texts again, so that `undo` never writes a mask."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from catalog_sync.model.secrets import MASK


def real_texts(masked: Iterable[str], candidates: Iterable[str]) -> dict[str, str]:
    """Match each masked text with the one candidate that it can stand for. Three stars may also be Markdown."""
    known, found = set(candidates), {}
    for text in masked:
        pattern = re.compile(rf"(?:{re.escape(MASK)}|\S{{10,}})".join(map(re.escape, text.split(MASK))))
        matches = [text] if text in known else list(filter(pattern.fullmatch, known))
        if len(matches) == 1:
            found[text] = matches[0]
    return found


def with_texts(document: Any, real: Mapping[str, str]) -> Any:
    """Copy a JSON document with these texts replaced."""
    if isinstance(document, dict):
        return {key: with_texts(item, real) for key, item in document.items()}
    if isinstance(document, list):
        return [with_texts(item, real) for item in document]
    return real.get(document, document) if isinstance(document, str) else document

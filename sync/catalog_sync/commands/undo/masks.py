"""A journal hides secrets with a mask. This finds the real texts again, so that `undo` never writes a mask."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from catalog_sync.model.secrets import MASK

# Three stars may hide a secret, or be Markdown.
_MASK_OR_SECRET = rf"(?:{re.escape(MASK)}|\S{{10,}})"


def real_texts(masked: Iterable[str], candidates: Iterable[str]) -> dict[str, str]:
    """Match each masked text with the one candidate that it can stand for."""
    known = set(candidates)
    real = {}
    for text in masked:
        if text in known:  # its stars are only Markdown
            real[text] = text
            continue
        pattern = re.compile(_MASK_OR_SECRET.join(re.escape(part) for part in text.split(MASK)))
        matches = [candidate for candidate in known if pattern.fullmatch(candidate)]
        if len(matches) == 1:
            real[text] = matches[0]
    return real


def with_texts(document: Any, real: Mapping[str, str]) -> Any:
    """Copy a JSON document with these texts replaced."""
    if isinstance(document, dict):
        return {key: with_texts(value, real) for key, value in document.items()}
    if isinstance(document, list):
        return [with_texts(value, real) for value in document]
    return real.get(document, document) if isinstance(document, str) else document

"""What OpenMetadata's HTML sanitiser makes of a description."""

import re
from html import unescape

ALLOWED = {"p", "b", "strong", "i", "em", "u", "s", "a", "code", "pre", "blockquote", "ul", "ol", "li", "br", "hr"}
ALLOWED |= {"table", "thead", "tbody", "tr", "th", "td", "div", "span", *(f"h{level}" for level in range(1, 7))}
NAMED = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
MARKUP = (
    r"(?is)(<#E::[^>]*>|<!--.*?(?:-->|$)|<(?:script|style|title)\b.*?(?:</(?:script|style|title)>|$)|</?[a-z][^>]*>?)"
)


def sanitised(text):
    parts, still_open = [], []
    for number, part in enumerate(re.split(MARKUP, text)):
        tag = re.match(r"<(/?)(\w+)", part)
        if number % 2 == 0:
            parts.append(re.sub(r"\{(?=\{|$)", "{<!-- -->", "".join(map(_character, unescape(part)))))
        elif part.startswith("<#E::"):
            parts.append(part)
        elif not tag or (name := tag[2].lower()) not in ALLOWED:
            continue
        elif name in ("br", "hr"):
            parts.append(f"<{name} />")
        elif not tag[1]:
            address = re.search(r'href="([^"]*)"', part) if name == "a" else None
            parts.append(f'<a href="{sanitised(address[1])}">' if address else f"<{name}>")
            still_open.append(name)
        else:
            while name in still_open:
                parts.append(f"</{still_open.pop()}>")
    return "".join([*parts, *(f"</{name}>" for name in reversed(still_open))])


def _character(character):
    if character < " " and character not in "\t\r\n":
        return ""
    if character in "\"'+=@`\u1fef":
        return f"&#{ord(character)};"
    return f"&#x{ord(character):x};" if character >= "\ufe60" else NAMED.get(character, character)

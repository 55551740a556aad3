"""Writes figures as Markdown."""


def share(part, whole):
    return f"{part:,} of {whole:,} ({part / whole:.2%})" if whole else "0 of 0"


def table(headings, rows):
    lines = [headings, ["---", *["--:"] * (len(headings) - 1)], *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)

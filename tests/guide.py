"""Follows a page of the manual as a reader would.

A `console` block holds commands after `$ `, each with what it prints. `…` stands for any lines, or for part of one.
A block after a paragraph that ends in "`PATH`:" is that file's content, or a `diff` to apply to it.
An `sh` block is for the real services, and is not run.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from catalog_sync.cli import main
from project import CHECKOUT

_BLOCK = re.compile(r"(?:`(?P<path>[^`\s]+)`:\n\n)?^```(?P<language>\w*)\n(?P<text>.*?)^```$", re.MULTILINE | re.DOTALL)


def follow(page):
    """Do each step in the current folder, and check what it prints."""
    for block in _BLOCK.finditer(page):
        path, language, text = block.groups()
        if language == "console":
            for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                check(*step.split("\n", 1))
        elif language != "sh":
            assert path, f"the page does not say which file this is:\n{text}"
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            Path(path).write_text(_patched(Path(path).read_text(), text) if language == "diff" else text)


def follow_commands(page):
    """Do only the `console` blocks. A reference page's other blocks are examples, not steps."""
    follow("\n".join(block[0] for block in _BLOCK.finditer(page) if block["language"] == "console"))


def check(command, shown):
    code, printed = run(command)
    assert matches(shown, printed), f"$ {command}\n{printed}"
    assert bool(code) == ("error[" in shown), f"$ {command}\n{printed}\nexit code {code}"


def run(command):
    """Return the exit code and the output. The pages leave out progress, which goes to standard error."""
    if not command.startswith("catalog-sync "):
        variables = {"CLONE": str(CHECKOUT), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        done = subprocess.run(command, shell=True, env=os.environ | variables, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr
    words = subprocess.check_output(f"printf '%s\\n' {command}", shell=True, text=True).splitlines()
    result = CliRunner().invoke(main, words[1:], env={"COLUMNS": "100"}, catch_exceptions=False)
    return result.exit_code, result.stdout or result.stderr


def matches(shown, printed):
    """Compare line by line, ignoring blank lines and the widths of a table's columns."""
    lines = (r"(.*\n)*" if line == "…\n" else ".*".join(map(re.escape, line.split("…"))) for line in _lines(shown))
    return bool(re.fullmatch("".join(lines), "".join(_lines(printed))))


def _lines(text):
    return [" ".join(line.split()) + "\n" for line in re.sub("─{4,}", "────", text).splitlines() if line.strip()]


def _patched(content, diff):
    lines = diff.splitlines()
    old, new = ("".join(f"{line[1:]}\n" for line in lines if not line.startswith(sign)) for sign in "+-")
    if not old:
        return content + new
    assert content.count(old) == 1, f"this is not in the file exactly once:\n{old}"
    return content.replace(old, new)

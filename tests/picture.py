"""Draws the README's picture from the real output of the example's plan."""

import io
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import CONSOLE_SVG_FORMAT, Console
from rich.text import Text

FILE = Path(__file__).parents[1] / "docs/plan.svg"
COMMAND = "plan --local dags/sql/dw1/fact_events.yml"
WIDTH = 120


def draw():
    environment = os.environ | {"FORCE_COLOR": "1", "TERM": "xterm", "NO_COLOR": "", "COLUMNS": str(WIDTH)}
    with TemporaryDirectory() as folder:
        for command in ("init --example .", COMMAND):
            arguments = [sys.executable, "-m", "catalog_sync", *command.split()]
            done = subprocess.run(arguments, cwd=folder, env=environment, capture_output=True, text=True, check=True)
    console = Console(record=True, width=WIDTH, file=io.StringIO())
    console.print(Text.from_ansi(f"$ catalog-sync {COMMAND}\n{done.stdout.rstrip()}"))
    without_web_fonts = re.sub(r"@font-face \{\{.*?\}\}", "", CONSOLE_SVG_FORMAT, flags=re.DOTALL)
    return console.export_svg(title="", code_format=without_web_fonts, unique_id="plan")


if __name__ == "__main__":
    FILE.write_text(draw(), "utf-8")

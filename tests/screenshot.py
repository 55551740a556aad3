"""Draws a comment as GitHub would, or a thread as Slack would, with Chromium.

Run `python tests/screenshot.py COMMENT.md PICTURE.png`, or give it a `.slack.txt` with a blank line between replies.
"""

import os
import re
import shutil
import subprocess
import sys
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory

from markdown_it import MarkdownIt

WIDTH = 860
STYLE = """
body {margin: 0; font: 14px/1.5 "Noto Sans", "Liberation Sans", sans-serif; color: #1f2328; background: white}
main {margin: 8px; border: 1px solid #d1d9e0; border-radius: 6px; padding: 0 16px 4px}
header {margin: 0 -16px 16px; padding: 8px 16px; background: #f6f8fa; border-bottom: 1px solid #d1d9e0; color: #59636e}
h3, h4 {margin: 20px 0 12px; line-height: 1.25} h3 {font-size: 1.25em} a {color: #0969da}
p, ul, pre, details, table, blockquote {margin: 0 0 12px} ul ul {margin: 0}
code {font: 85% "Liberation Mono", monospace; background: #818b981f; padding: .2em .4em; border-radius: 6px}
pre {background: #f6f8fa; padding: 12px; border-radius: 6px; overflow: auto} pre code {background: none; padding: 0}
blockquote {padding: 0 1em; color: #59636e; border-left: .25em solid #d1d9e0}
td, th {border: 1px solid #d1d9e0; padding: 4px 12px} table {border-collapse: collapse}
section {margin: 0 0 14px; padding-left: 46px; position: relative} section pre {margin: 4px 0; padding: 8px}
section code {color: #c01343; padding: .1em .3em} section small {color: #59636e}
section::before {content: "cs"; position: absolute; left: 0; top: 3px; width: 36px; border-radius: 8px;
  font: bold 15px/36px sans-serif; text-align: center; color: white; background: #4a154b}
"""
EMOJI = {"warning": "⚠️", "white_check_mark": "✅", "octagonal_sign": "🛑", "x": "❌"}
DIFF = {"-": "color:#82071e;background:#ffebe9", "+": "color:#116329;background:#dafbe1", "@": "color:#8250df"}
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


def comment_page(markdown):
    def highlight(text, language, _):
        styles = DIFF | {"#": "color:#59636e"} if language == "diff" else {}
        return "".join(
            f'<span style="{styles.get(line[:1], "")}">{escape(line)}</span>\n' for line in text.splitlines()
        )

    body = MarkdownIt("gfm-like", {"linkify": False, "breaks": True, "highlight": highlight}).render(markdown)
    return f"<main><header><b>github-actions</b> commented</header>{body}</main>"


def thread_page(thread):
    def markup(match):
        block, code, link, bold, emoji = match.groups()
        if block:
            return f"<pre>{block}</pre>"
        if code:
            return f"<code>{code}</code>"
        return f"<a href>{link}</a>" if link else f"<b>{bold}</b>" if bold else EMOJI[emoji]

    # Slack's text already has `&`, `<` and `>` escaped.
    html = re.sub(r"(?s)```(.*?)```\n?|`(.*?)`|<http[^|]*\|(.*?)>|\*(.*?)\*|:([a-z_]+):", markup, thread.strip())
    replies = (reply.replace("\n", "<br>") for reply in html.split("\n\n"))
    body = "".join(f"<section><b>catalog-sync</b> <small>APP</small><br>{reply}</section>" for reply in replies)
    return f"<main><header><b>Thread</b></header>{body}</main>"


def screenshot(body, picture):
    """Chromium draws a window of a given size, so it is first asked how high the page is."""
    with TemporaryDirectory() as folder:
        measure = "<script>document.title = document.body.scrollHeight + 16</script>"
        (page := Path(folder, "page.html")).write_text(
            f"<meta charset=utf-8><style>{STYLE}</style>{body}{measure}", "utf-8"
        )

        def chromium(height, option):
            as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
            command = [
                shutil.which("chromium") or "chromium",
                "--headless",
                *QUIET.split(),
                *as_root,
                "--hide-scrollbars",
            ]
            command += [f"--user-data-dir={folder}/profile", f"--window-size={WIDTH},{height}", option, page.as_uri()]
            return subprocess.run(command, check=True, capture_output=True, text=True).stdout

        height = re.search(r"<title>(\d+)", chromium(100, "--dump-dom"))[1]
        chromium(height, f"--screenshot={Path(picture).resolve()}")


if __name__ == "__main__":
    page_of = thread_page if sys.argv[1].endswith(".slack.txt") else comment_page
    screenshot(page_of(Path(sys.argv[1]).read_text("utf-8")), sys.argv[2])

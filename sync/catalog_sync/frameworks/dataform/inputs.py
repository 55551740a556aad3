"""Finds all that `dataform compile` reads, without running it. Its sandbox hides the environment's variables."""

import json
import re
import shutil
from pathlib import Path

from catalog_sync.cache.keys import digest_of
from catalog_sync.frameworks.remembering import Unsure, files_in
from catalog_sync.model.secrets import SIGN_IN_FILES

SETTINGS_FILES = ("workflow_settings.yaml", "dataform.json")
_LISTS = ("package.json", "package-lock.json", ".npmrc", "node_modules/@dataform/core")
_CODE = (".js", ".cjs", ".mjs", ".sqlx")
# What may be a part of a path that is given to `require`: a word after a quote, a slash or a YAML key.
_NAME = re.compile(rb"""(?:["'`/]|: +)([\w@-]+)""")
_READS_YAML = re.compile(rb"""\.yml|require\s*\(\s*["'`](\.|definitions)""")
_OF_THE_RUN = re.compile(rb"\bnew\s+Date\b|\bDate\s*\.\s*(now|parse)\b|\bDate\(\s*\)|\bMath\s*\.\s*random|toLocale")
_CORE_VERSION = re.compile(rb"""dataformCoreVersion["']?\s*:\s*["']?(\d+\.\d+\.\d+(?![^\s"',}]))?""")


def inputs_key(folder: Path, options: object) -> str:
    """Digest what Dataform would read at this moment. No part of that says where the checkout is."""
    files = _named_files(folder, repr(options).encode())
    for path, content in files.items():
        if path.endswith(_CODE) and _OF_THE_RUN.search(content):
            raise Unsure
        if path in SETTINGS_FILES and not all(_CORE_VERSION.findall(content)):  # npm chooses among a range at each run
            raise Unsure
    for name in _LISTS:
        files.update(files_in(folder, name))
    return digest_of("dataform", _version(), options, list(files), *files.values())


def _named_files(folder: Path, options: bytes) -> dict[str, bytes]:
    """Read the project's own files, and every other file, folder or package whose name is in one that is read."""
    others = [path.name for path in folder.iterdir() if not path.match(SIGN_IN_FILES)]
    others += [f"node_modules/{path.name}" for path in folder.glob("node_modules/*")]
    waiting = [*SETTINGS_FILES, "definitions", "includes"]
    unread = set(others) - {*waiting, *_LISTS, "node_modules", "node_modules/@dataform"}
    files: dict[str, bytes] = {}
    sidecars: dict[str, bytes] = {}
    words = set(_NAME.findall(options))
    while waiting:
        for name in waiting:
            for path, content in files_in(folder, name):
                if name == "definitions" and path.endswith(".yml"):
                    sidecars[path] = content
                else:
                    files[path] = content
                    words.update(_NAME.findall(content))
        waiting = sorted(name for name in unread if _first_word(name) in words)
        unread.difference_update(waiting)
    return files | sidecars if any(map(_READS_YAML.search, files.values())) else files


def _first_word(path: str) -> bytes:
    """It is empty for a hidden file."""
    return re.split(r"[^\w@-]", Path(path).name, maxsplit=1, flags=re.ASCII)[0].encode()


def _version() -> object:
    package = Path(shutil.which("dataform") or "").resolve().parent / "package.json"
    try:
        fields = json.loads(package.read_bytes())
        if fields["name"] == "@dataform/cli":  # a wrapper may start any Dataform
            return fields["version"]
    except (KeyError, TypeError, ValueError):
        pass
    raise Unsure

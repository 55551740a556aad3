"""Keeps answers on disk, keyed by the content of their questions."""

import hashlib
import json
import sqlite3
import zlib


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


class Cache:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(folder / "answers.sqlite", timeout=60, isolation_level=None)
        self._database.execute("PRAGMA synchronous = OFF")
        self._database.execute("CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, answer BLOB)")

    def get(self, question, compute):
        key = digest(question)
        if row := self._database.execute("SELECT answer FROM answers WHERE key = ?", [key]).fetchone():
            return json.loads(zlib.decompress(row[0]))
        text = json.dumps(compute())
        self._database.execute("INSERT OR REPLACE INTO answers VALUES (?, ?)", [key, zlib.compress(text.encode())])
        return json.loads(text)

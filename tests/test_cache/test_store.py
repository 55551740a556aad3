"""Whatever is wrong with the cache's file, it costs only time."""

import os
import random
import sqlite3
import zlib
from contextlib import closing
from functools import partial

import pytest

import forked
from catalog_sync.cache import store
from catalog_sync.cache.store import Cache
from standins.gms import TOKEN
from weeks.commits import Slot

BOTH = {"orders", "users"}


@pytest.fixture
def file(project, runs, cache_folder):
    """The file of a warm cache, for two sidecars that get a warning each."""
    project.config(rules={"owner-required": "warn"})
    for table in BOTH:
        project.model(f"shop.{table}", columns={"id": "The key."}, sql="SELECT 1 AS id")
    project.cli("validate")
    runs.agree("validate")
    assert runs.left_out == BOTH
    return cache_folder / "cache.sqlite"


def execute(file, statement, *values):
    with closing(sqlite3.connect(file)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def change_each_value(file):
    for key, value in execute(file, "SELECT key, value FROM entries"):
        changed = value[:-9] + bytes([value[-9] ^ 1]) + value[-8:]
        execute(file, "UPDATE entries SET value = ? WHERE key = ?", changed, key)


DAMAGE = {
    "garbage": lambda file: file.write_bytes(b"garbage" * 1000),
    "truncated": lambda file: os.truncate(file, 5000),
    "emptied": lambda file: os.truncate(file, 0),
    "changed values": change_each_value,
    "values of another type": lambda file: execute(file, "UPDATE entries SET value = 'text'"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_corrupt_cache_is_filled_again(file, runs, damage):
    DAMAGE[damage](file)
    runs.agree("validate")
    assert not runs.left_out
    for _ in range(2):
        runs.agree("validate")
    assert runs.left_out == BOTH


def test_a_value_under_another_key_is_not_used(cache_folder):
    """A fault in SQLite's index can lead to another row, whose checksum is right."""
    with closing(Cache(cache_folder)) as cache:
        cache.put("first", 1)
        cache.put("second", 2)
    execute(cache_folder / "cache.sqlite", "UPDATE entries SET value = (SELECT value FROM entries WHERE rowid = 2)")
    with closing(Cache(cache_folder)) as cache:
        assert (cache.get("first", int), cache.get("second", int)) == (None, 2)


def test_a_changed_byte_never_gives_another_value(cache_folder):
    values = {f"key {number}": f"value {number}" for number in range(12)}
    with closing(Cache(cache_folder)) as cache:
        for key, value in values.items():
            cache.put(key, value)
    file = cache_folder / "cache.sqlite"
    whole = file.read_bytes()
    places = [place for place, byte in enumerate(whole) if byte]
    for place, mask in [(place, mask) for place in places[:250] + places[-150:] for mask in (1, 128)]:
        file.write_bytes(whole[:place] + bytes([whole[place] ^ mask]) + whole[place + 1 :])
        with closing(Cache(cache_folder)) as cache:
            assert all(cache.get(key, str) in (value, None) for key, value in values.items())
            cache.put("new", "value")


def test_a_read_only_cache_is_read(project, file, runs, monkeypatch):
    # Permissions would not stop root, and SQLite opens a file that it may not write in just this way.
    connect, before = sqlite3.connect, file.read_bytes()
    monkeypatch.setattr(sqlite3, "connect", lambda path, **more: connect(f"{path.as_uri()}?mode=ro", uri=True, **more))
    project.model("shop.users", "Changed.")
    for _ in range(2):
        runs.agree("validate")
    assert runs.left_out == {"orders"} and file.read_bytes() == before


def test_a_full_disk(project, file, runs, monkeypatch):
    def connect_with_no_room(connect, *given, **more):
        connection = connect(*given, **more)
        connection.execute("PRAGMA max_page_count = 1")  # it cannot go below the file's size
        return connection

    monkeypatch.setattr(sqlite3, "connect", partial(connect_with_no_room, sqlite3.connect))
    project.model("shop.users", os.urandom(20_000).hex())
    for _ in range(2):
        runs.agree("validate")
    assert runs.left_out == {"orders"}


def test_a_file_in_place_of_the_folder(file, runs, monkeypatch):
    before = file.read_bytes()
    monkeypatch.setenv("CATALOG_SYNC_CACHE", str(file))
    runs.agree("validate")
    assert not runs.left_out and file.read_bytes() == before


def test_a_folder_in_place_of_the_file(file, runs):
    file.unlink()
    file.mkdir()
    runs.agree("validate")
    assert not runs.left_out


@pytest.mark.parametrize(("lock", "left_out"), [("EXCLUSIVE", set()), ("IMMEDIATE", {"orders"})])
def test_a_locked_cache_is_left_as_it_is(project, file, runs, monkeypatch, lock, left_out):
    monkeypatch.setattr(store, "_WAIT_SECONDS", 0.01)
    project.model("shop.users", "Changed.")
    with closing(sqlite3.connect(file)) as other:
        other.execute(f"BEGIN {lock}")
        runs.agree("validate")
        assert runs.left_out == left_out
    runs.agree("validate")
    assert runs.left_out == {"orders"}


@pytest.mark.slow
def test_two_runs_at_once(project, file, runs, tmp_path):
    file.unlink()
    outputs = [tmp_path / "first", tmp_path / "second"]
    processes = [forked.start(project.root, output, "validate") for output in outputs]
    for process in processes:
        process.join(60)
    assert [process.exitcode for process in processes] == [0, 0]
    assert outputs[0].read_text() == outputs[1].read_text()
    runs.agree("validate")
    assert runs.left_out == BOTH


def test_the_size_limit_drops_what_was_used_longest_ago(cache_folder, monkeypatch):
    monkeypatch.setattr(store, "MAX_BYTES", 200_000)
    noise = random.Random(0)
    for day in range(30):
        monkeypatch.setattr("time.time", lambda day=day: day * 86_400)
        with closing(Cache(cache_folder)) as cache:
            assert cache.remembered("in use", int, lambda day=day: day) == 0
            for number in range(10):
                cache.put(f"{day} {number}", noise.randbytes(3000))
    assert (cache_folder / "cache.sqlite").stat().st_size < 260_000
    with closing(Cache(cache_folder)) as cache:
        assert cache.get("29 9", bytes) and not cache.get("0 0", bytes)


def test_a_file_that_is_too_large_even_with_no_entries(cache_folder, monkeypatch):
    monkeypatch.setattr(store, "MAX_BYTES", 1)
    with closing(Cache(cache_folder)) as cache:
        cache.put("key", "value")
    assert execute(cache_folder / "cache.sqlite", "SELECT * FROM entries") == []


@pytest.mark.parametrize("how", ["option", "variable"])
def test_a_cache_that_is_off_is_not_opened(project, file, monkeypatch, how):
    monkeypatch.setattr(sqlite3, "connect", lambda *given, **more: pytest.fail("it opened the cache"))
    monkeypatch.setenv("CATALOG_SYNC_NO_CACHE", "1" if how == "variable" else "")
    project.model("shop.users", "Changed.")
    assert len(project.cli("validate", *["--no-cache"] * (how == "option")).rules) == 2


@pytest.mark.parametrize(("value", "folder"), [("", "catalog-sync"), ("~/mine", "mine")])
def test_the_cache_is_in_the_home_folder_unless_it_is_put_elsewhere(project, tmp_path, monkeypatch, value, folder):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("CATALOG_SYNC_CACHE", value)
    project.model("shop.orders")
    project.cli("validate")
    (file,) = tmp_path.rglob("cache.sqlite")
    assert file.is_relative_to(tmp_path / "home") and file.parent.name == folder


def all_content(folder):
    """Give the file's bytes, and each value after decompressing it."""
    file = folder / "cache.sqlite"
    content = [file.read_bytes()]
    for key, value in execute(file, "SELECT key, value FROM entries"):
        content.append(zlib.decompress(value.removeprefix(key.encode())))
    return b"".join(content).decode(errors="replace")


def test_it_holds_no_secret_and_nothing_that_only_the_catalog_has(project, ui, shop, runs, cache_folder, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_PASSWORD", "hunter2hunter2")
    project.model("shop.hits", "Ask for hunter2hunter2.", sql="SELECT 'hunter2hunter2' AS id, '' AS email")
    project.model("shop.users", "Typed in Git.", sql="SELECT * FROM `shop.visits_*`")
    project.model("shop.report", "A report.", sql="SELECT * FROM shop.users")
    ui.ingest("visits_hidden_table", ["id", "email", "hidden_column"])
    ui.ingest("users", ["id", "email", "hidden_column"])
    ui.edit(Slot("visits_hidden_table", "hidden_column", "description"), "A hidden text.")
    ui.edit(Slot("orders", "", "description"), "A hidden edit.")
    runs.settle("users")
    assert ui.read("users")[Slot("users", "hidden_column", "description")] == "A hidden text."
    for command in ("validate", "status"):
        project.cli(command)
    content = all_content(cache_folder)
    assert "Typed in Git." in content
    assert [word for word in ("hidden_", "A hidden", "hunter2", TOKEN) if word in content] == []

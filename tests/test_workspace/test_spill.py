import random
import tempfile
from pathlib import Path

import pytest

from catalog_sync.workspace.spill import Spill

CONTENTS = [random.Random(number).randbytes(600) for number in range(4)]


@pytest.fixture(autouse=True)
def _room_for_one(monkeypatch):
    monkeypatch.setattr("catalog_sync.workspace.spill.BYTES_IN_MEMORY", 1000)


def test_what_does_not_fit_goes_to_a_file_with_no_name(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    spill, tickets = Spill(), []
    for content in CONTENTS:
        tickets.append(spill.put(content))
        assert [spill.get(ticket) for ticket in reversed(tickets)][::-1] == CONTENTS[: len(tickets)]
    assert [isinstance(ticket, bytes) for ticket in tickets] == [True, False, False, False]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("disk", ["missing", "full"])
def test_a_disk_that_refuses_loses_nothing(disk, tmp_path, monkeypatch):
    if disk == "missing":
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    elif Path("/dev/full").exists():
        full = Path("/dev/full").open("r+b", buffering=0)  # noqa: SIM115
        monkeypatch.setattr("catalog_sync.workspace.spill.TemporaryFile", lambda **options: full)
    else:
        pytest.skip("this system has no /dev/full")
    spill = Spill()
    assert [spill.get(spill.put(content)) for content in CONTENTS] == CONTENTS

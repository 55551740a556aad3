import json
from dataclasses import replace
from pathlib import Path

import pytest

from catalog_sync.frameworks.dbt.framework import Dbt
from catalog_sync.frameworks.seam import Request

from .dbt_shop import FILES, write_files


@pytest.fixture(scope="session")
def dbt_shop(dbt, tmp_path_factory):
    """A request about the project in `dbt_shop.py`, with the manifest that the real dbt gave for it."""
    request = Request(tmp_path_factory.mktemp("shop"), "dbt")
    write_files(request.root / "dbt", FILES)
    (request.root / "manifest.json").write_text(json.dumps(Dbt().manifest(request)))
    return replace(request, manifest=Path("manifest.json"))

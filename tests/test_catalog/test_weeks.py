"""Engineers and stewards edit the same tables for a week, and every run is compared with a model of the rules.

`WEEKS=500 pytest tests/test_catalog/test_weeks.py` plays more weeks. A week's number is its seed.
"""

import os

import pytest

from weeks.week import Week

WEEKS = {name: int(os.environ.get("WEEKS", usual)) for name, usual in (("datahub", 6), ("openmetadata", 3))}


def cases():
    for catalog, weeks in WEEKS.items():
        for seed in range(weeks):
            yield pytest.param(catalog, seed, marks=pytest.mark.slow if seed > 0 else ())


@pytest.mark.parametrize(("ui", "seed"), list(cases()), indirect=["ui"])
def test_a_week_loses_no_stewards_edit_and_leaves_gits_values_everywhere_else(project, bigquery, ui, seed, monkeypatch):
    Week(seed, project, bigquery, ui, monkeypatch).play()

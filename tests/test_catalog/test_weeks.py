"""Engineers and stewards edit the same tables for a week, and every run is compared with a model of the rules.

`WEEKS=500 pytest tests/test_catalog/test_weeks.py` plays more weeks. A week's number is its seed.
"""

import os

import pytest

from weeks.week import Week


@pytest.mark.parametrize("seed", range(int(os.environ.get("WEEKS", "6"))))
def test_a_week_loses_no_stewards_edit_and_leaves_gits_values_everywhere_else(project, bigquery, ui, seed):
    Week(seed, project, bigquery, ui).play()

import pytest

pytest.register_assert_rewrite("test_cache.runs")

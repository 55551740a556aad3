"""Runs the real dbt on a test's project, as its team would."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

PROFILES = """
shop:
  target: prod
  outputs: {prod: {type: bigquery, method: oauth, project: my-project, dataset: shop}}
"""


def dbt_parse(folder, *options):
    """Return the manifest's bytes. dbt must succeed."""
    with TemporaryDirectory() as scratch:
        Path(scratch, "profiles.yml").write_text(PROFILES)
        places = [f"--{name}={scratch}" for name in ("profiles-dir", "target-path", "log-path")]
        result = subprocess.run(["dbt", "parse", *places, *options], cwd=folder, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return Path(scratch, "manifest.json").read_bytes()

"""What the quick commands do not import. `make lint` holds the order of the packages."""

import subprocess
import sys


def test_publishing_a_description_does_not_import_the_sdk(project, orders):
    project.model("shop.orders", "New")
    command = [sys.executable, "-X", "importtime", "-m", "catalog_sync", "run", "--base", "HEAD"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert " requests\n" in imported and " datahub\n" not in imported and " google\n" not in imported


def test_validating_does_not_import_the_yaml_writer(project):
    project.model("shop.orders", "New")
    command = [sys.executable, "-X", "importtime", "-m", "catalog_sync", "validate"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert " yaml\n" in imported and "ruamel" not in imported

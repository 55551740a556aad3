"""Reads, checks and updates the baseline for a run."""

from collections.abc import Iterator

from catalog_sync.model.problem import Problem, count
from catalog_sync.project.baseline import baseline_path, load_baseline, save_baseline
from catalog_sync.project.inventory import Inventory
from catalog_sync.project.project import Project
from catalog_sync.rules.ratchet import Ratchet, subject


def load_ratchet(project: Project, is_recording: bool = False) -> Ratchet:
    path = baseline_path(project.config_path)
    return Ratchet(load_baseline(project.root, path), path, is_recording)


def vanished_entries(inventory: Inventory, ratchet: Ratchet) -> Iterator[Problem]:
    """Report the baseline's entries for tables and models that are no longer there."""
    if not any(ratchet.baseline.values()):
        return
    project = inventory.project
    subjects = [model.path for model in inventory.models if not model.is_described]
    for entry in inventory.described:
        if entry.table:
            subjects.append(subject(entry.table, project.platform(entry.template).instance))
    if len(subjects) < len(inventory.models):  # a broken sidecar's table would seem to be gone
        return
    for dataset in project.config.datasets:
        if dataset.template in project.templates:
            subjects.append(subject(dataset.table, project.platform(dataset.template).instance))
    yield from ratchet.vanished(set(subjects), [directory.rules for directory in project.config.directories])


def update_baseline(project: Project, ratchet: Ratchet) -> Problem:
    """Save the violations that a run has seen, and return a notice of that."""
    save_baseline(project.root, ratchet.path, ratchet.baseline)
    entries = sum(len(columns) for tables in ratchet.baseline.values() for columns in tables.values())
    message = f"{ratchet.path} lists {count(entries, 'violation')}."
    return Problem("baseline-updated", message, "Commit it.", level="notice")

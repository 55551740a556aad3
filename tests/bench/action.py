"""A push in the action: its install step, and then `ci` in a clone of depth one."""

import json
import shutil
from contextlib import closing
from dataclasses import replace

from bench.world import verify
from standins.github import TOKEN, GitHub


def push(trial, machine):
    """Push one description, and return the costs of the install and of the sync."""
    before = trial.project.git("rev-parse", "HEAD")
    table, _ = trial.edit_description()
    after = trial.project.commit()
    event = {
        "ref": "refs/heads/main",
        "before": before,
        "after": after,
        "head_commit": {"id": after, "message": "Edit"},
    }
    event["repository"] = {"full_name": "acme/warehouse", "default_branch": "main"}
    job = trial.folder / "job"
    shutil.rmtree(job, ignore_errors=True)
    trial.project.git("clone", "--depth=1", trial.project.root.as_uri(), job / "warehouse")
    (job / "event.json").write_text(json.dumps(event))
    install = machine.action_step("install")
    with closing(GitHub()) as github:
        variables = {
            "ACTIONS": "true",
            "API_URL": github.url,
            "SERVER_URL": "https://github.example",
            "REPOSITORY": "acme/warehouse",
            "TOKEN": TOKEN,
            "EVENT_NAME": "push",
            "EVENT_PATH": job / "event.json",
            "REF_NAME": "main",
            "RUN_ID": 1,
            "RUN_ATTEMPT": 1,
            "WORKSPACE": job / "warehouse",
            "STEP_SUMMARY": job / "summary.md",
            "OUTPUT": job / "output",
        }
        variables = {f"GITHUB_{name}": str(value) for name, value in variables.items()}
        sync = trial.cost("ci", program=machine.installed(trial.program.name), root=job / "warehouse", **variables)
    verify(trial.catalog, [table])
    return install, sync


def total(install, sync):
    return replace(
        sync,
        seconds=install.seconds + sync.seconds,
        wall_seconds=install.wall_seconds + sync.wall_seconds,
        megabytes=max(install.megabytes, sync.megabytes),
    )

"""Adds a long history to a project, with `git fast-import`."""

import random
import subprocess

FIRST_COMMIT = 1_577_836_800  # in seconds; far enough back that every commit is in the past


def add_commits(project, sidecars, count):
    """Of ten commits, one edits a sidecar, three a model and six other code. The last puts the models back."""
    rng, originals = random.Random(0), {}

    def edit(number):
        if number % 10 > 3:
            return f"services/service_{rng.randrange(30)}/module_{rng.randrange(30)}.py", b"VERSION = %d\n" % number
        path = rng.choice(sidecars)
        path = path.removesuffix(".yml") + ".sql" if number % 10 else path
        text = originals.setdefault(path, (project.root / path).read_bytes())
        if number % 10:
            return path, text + b"-- Revision %d\n" % number
        return path, text.replace(b"\ncolumns:\n", b"\ncolumns:\n- {name: old, description: Revision %d.}\n" % number)

    def commit(number, files):
        yield b"commit refs/heads/main\ncommitter bench <bench> %d +0000\ndata 4\nEdit\n" % (
            FIRST_COMMIT + number * 600
        )
        if number == 1:
            yield b"from refs/heads/main^0\n"
        for path, text in files:
            yield b"M 100644 inline %s\ndata %d\n%s\n" % (path.encode(), len(text), text)

    stream = [part for number in range(1, count) for part in commit(number, [edit(number)])]
    stream += commit(count, originals.items())
    subprocess.run(["git", "fast-import", "--quiet"], cwd=project.root, input=b"".join(stream), check=True)
    project.git("reset", "--hard")

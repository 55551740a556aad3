"""Each command's `--help` has one sentence that says what it does, and an example that the command line accepts."""

import re
import shlex

import click
import pytest

from catalog_sync.cli import main


def names_under(command, *names):
    yield names
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from names_under(subcommand, *names, name)


def parse(command, arguments):
    """Parse the arguments without running anything, and return the commands that they lead through."""
    if isinstance(command, click.Group):
        return [command, *parse(command.commands[arguments[0]], arguments[1:])]
    command.make_context(command.name, arguments)
    return [command]


@pytest.mark.parametrize("names", list(names_under(main)), ids=" ".join)
def test_the_help_has_a_sentence_and_an_example(project, names):
    for path in (".catalog-sync/runs/RUN_ID.jsonl", "daily.yml"):  # the command line checks that these exist
        project.write(path, "")
    _, sentence, *paragraphs = (paragraph.strip() for paragraph in project.text(*names, "--help").stdout.split("\n\n"))
    command = main
    for name in names:
        command = command.commands[name]

    assert re.fullmatch(r"[A-Z][^\n]+\.", sentence) and ". " not in sentence
    assert sentence in project.text(*names[:-1], "--help").stdout, "the list of commands shows it whole"
    (example,) = [paragraph for paragraph in paragraphs if paragraph.startswith("Example: catalog-sync ")]
    assert "\n" not in example, "it can be copied as one line"
    assert command in parse(main, shlex.split(example.partition(" > ")[0])[2:])

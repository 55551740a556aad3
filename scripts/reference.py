"""Rewrites the marked parts of the manual from the declarations of the commands, settings and rules.

`make docs` runs this, and a test fails if a page differs from what it would write.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from catalog_sync.cli.main import SECTIONS, main
from catalog_sync.project.sidecars.schemas import load_schema
from catalog_sync.rules.standards import RULES

DOCS = Path(__file__).resolve().parents[1] / "docs"
START = "<!-- make docs writes this part -->"
END = "<!-- end -->"

# Where a command, a setting or a rule is explained at more length.
_COMMAND_LINKS = {
    "undo": "#undo",
    "status": "two-editors.md",
    "stale": "descriptions.md",
    "coverage": "rules.md#coverage",
    "impact": "sql.md",
    "check": "data-tests.md",
    "test": "data-tests.md",
    "draft": "adopting.md",
    "confirm": "descriptions.md",
    "import catalog": "adopting.md",
    "init": "adopting.md",
    "ci": "github-actions.md",
}
_SETTING_LINKS = {
    "catalog": "openmetadata.md",
    "pending_days": "sidecars.md#pending",
    "docs": "sidecars.md#shared-text",
    "schemas_from": "warehouses.md",
    "on_drift": "two-editors.md#drift",
    "datasets": "#describing-datasets",
    "vocabulary": "sidecars.md",
    "recipe": "#the-recipe-template",
    "layout": "#which-files-are-models",
    "on_removed": "two-editors.md",
    "lineage": "sql.md",
    "inherit": "descriptions.md#describing-a-column-once",
    "persist_docs": "warehouses.md",
    "rules": "rules.md",
    "sql": "sql.md#templates",
    "defaults": "sidecars.md",
}
_RULE_LINKS = {
    "stale-sidecar": "[descriptions in doubt](descriptions.md)",
    "hidden-markup": "[text that looks like HTML](#text-that-looks-like-html)",
    "sensitive-upstream": "[sensitive columns](#sensitive-columns)",
    "sql-understood": "[what is understood](sql.md#what-is-understood)",
    "breaking-change": "[breaking changes](#breaking-changes)",
}


def commands() -> Iterator[str]:
    """List each command with its own options, and then the options that commands share."""
    named = _named_commands(*main.commands.values())
    users: dict[click.Option, list[str]] = defaultdict(list)
    for command, names in named.items():
        for option in _options(command):
            users[option].append(names[0])

    for title, members in SECTIONS.items():
        yield from ("", f"### {title}", "")
        for command, names in _named_commands(*members).items():
            yield _command_line(command, names)
            yield from (f"  {_option_line(option)}" for option in _options(command) if len(users[option]) == 1)

    shared: dict[str, list[click.Option]] = defaultdict(list)
    for option, names in users.items():
        if len(names) > len(named) / 2:
            shared["most commands"].append(option)
        elif len(names) > 1:
            shared[_series(names)].append(option)
    yield from ("", "### Shared options")
    for takers, options in shared.items():
        yield from ("", f"For {takers}:", "", *map(_option_line, options))


def _named_commands(*members: click.Command) -> dict[click.Command, list[str]]:
    """Give each command's names. A group stands for the commands in it."""
    named: dict[click.Command, list[str]] = defaultdict(list)
    for member in members:
        if isinstance(member, click.Group):
            for name, command in sorted(member.commands.items()):
                named[command].append(f"{member.name} {name}")
        else:
            named[member].append(str(member.name))
    return named


def _options(command: click.Command) -> list[click.Option]:
    return [parameter for parameter in command.params if isinstance(parameter, click.Option)]


def _command_line(command: click.Command, names: list[str]) -> str:
    name, *aliases = names
    _, *arguments = command.collect_usage_pieces(click.Context(command))  # the first piece is `[OPTIONS]`
    usage = _linked(" ".join([name, *arguments]), _COMMAND_LINKS.get(name))
    also = f" (or {_series(aliases)})" if aliases else ""
    return f"- {usage}{also}: {command.get_short_help_str(limit=120)}"


def _option_line(option: click.Option) -> str:
    context = click.Context(main, show_default=True)
    usage = option.opts[0] if option.is_flag else f"{option.opts[0]} {option.make_metavar(context)}"
    default = option.get_help_extra(context).get("default")
    note = f" (default `{default}`)" if default else ""
    # Another option that the help names is shown as code, unless it already is.
    sentence = re.sub(r"`.*?`|--[\w-]+", lambda match: f"`{match[0].strip('`')}`", option.help or "")
    return f"- `{usage}`{note}: {sentence}"


def settings() -> Iterator[str]:
    """List the keys of datasets.yml: first those for the whole file, and then those that a directory can have too."""
    schema = load_schema("datasets")
    keys = schema["properties"]
    of_directory = keys["directories"]["items"]["properties"]
    of_file = sorted(keys.keys() - of_directory.keys(), key=lambda key: (key not in schema["required"], key))
    of_either = sorted(keys.keys() & of_directory.keys())
    groups = {
        "These keys are for the whole file:": of_file,
        "These can also be set for one directory, and then apply to the listed directories inside it too:": of_either,
    }
    for introduction, group in groups.items():
        yield from ("", introduction, "")
        for key in group:
            note = " (required)" if key in schema["required"] else ""
            if "default" in keys[key]:
                note = f" (default `{_as_yaml(keys[key]['default'])}`)"
            yield f"- {_linked(key, _SETTING_LINKS.get(key))}{note}: {keys[key]['description']}"


def rules() -> Iterator[str]:
    for name, rule in RULES.items():
        sentences = [rule.summary]
        if rule.needs_catalog:
            sentences.append("It needs the catalog.")
        if name in _RULE_LINKS:
            sentences.append(f"See {_RULE_LINKS[name]}.")
        options = [f"{key}: {_as_yaml(value)}" for key, value in rule.options.items()]
        default = f"Default: `{rule.level}`" + (f", with {_series(options)}." if options else ".")
        yield from ("", f"### `{name}`", "", " ".join(sentences), default)


def _linked(code: str, target: str | None) -> str:
    return f"[`{code}`]({target})" if target else f"`{code}`"


def _series(names: list[str]) -> str:
    *others, last = (f"`{name}`" for name in names)
    return f"{', '.join(others)} and {last}" if others else last


def _as_yaml(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_as_yaml, value))}]"
    return value if isinstance(value, str) else json.dumps(value)


PAGES: dict[str, Callable[[], Iterator[str]]] = {
    "commands.md": commands,
    "configuration.md": settings,
    "rules.md": rules,
}


def rewritten(page: str) -> str:
    """Give a page's text, with the part between its marks written afresh."""
    before, _, rest = (DOCS / page).read_text(encoding="utf-8").partition(START)
    _, found, after = rest.partition(END)
    if not found:
        raise SystemExit(f"docs/{page} needs the line {START}, and after it the line {END}.")
    return "\n".join([before + START, *PAGES[page](), "", END + after])


if __name__ == "__main__":
    for name in PAGES:
        (DOCS / name).write_text(rewritten(name), encoding="utf-8")

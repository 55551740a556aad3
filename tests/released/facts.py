"""Describes an interface as one fact a line, so that an addition only adds lines."""

import inspect
from dataclasses import is_dataclass
from enum import Enum
from types import UnionType
from typing import Literal, Union, get_args, get_origin, get_type_hints

import click

from released.shop import sample


def missing(name, facts):
    """Return the lines of a sample that no longer hold."""
    recorded = set(sample(name).splitlines())
    assert recorded
    return sorted(recorded - set(facts))


def of_json(path, value):
    yield f"{path}: {type(value).__name__}"
    if isinstance(value, dict):
        for key, item in value.items():
            yield from of_json(f"{path}.{key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from of_json(f"{path}[]", item)


def of_command(path, command):
    yield path
    context = click.Context(command, **command.context_settings)
    arguments = [one for one in command.params if isinstance(one, click.Argument)]
    for parameter in command.get_params(context):
        info = parameter.to_info_dict()
        for name in [f"argument {arguments.index(parameter) + 1}"] if parameter in arguments else info["opts"]:
            takes = "nothing" if info.get("is_flag") else "many" if info["multiple"] or info["nargs"] < 0 else "one"
            default = "required" if info["required"] else f"default {info['default']!r}"
            yield f"{path} {name}: takes {takes}, {default}"
            yield from (f"{path} {name}: choice {choice}" for choice in info["type"].get("choices", ()))
            if "min" in info["type"]:
                yield f"{path} {name}: from {info['type']['min']} to {info['type']['max']}"
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from of_command(f"{path} {name}", command.get_command(context, name))


def of_api(api):
    for name in api.__all__:
        value = getattr(api, name)
        yield name
        yield from _of_type(name, value) if is_dataclass(value) else _of_signature(name, value)


def _of_signature(path, function):
    yield f"{path}()"
    for position, one in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if one.kind is one.KEYWORD_ONLY else f"position {position}"
        yield f"{path}({one.name}): {place}, {'required' if one.default is one.empty else f'default {one.default!r}'}"


def _of_type(path, kind):
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        for one in arguments:
            yield from _of_type(path, one)
    elif origin is Literal:
        yield from (f"{path}: {one!r}" for one in arguments)
    elif origin:
        yield f"{path}: {origin.__name__}"
        yield from _of_type(f"{path}[]", arguments[-1] if origin is dict else arguments[0])
    elif is_dataclass(kind):
        for name, hint in get_type_hints(kind).items():
            yield from _of_type(f"{path}.{name}", hint)
        for name, member in inspect.getmembers(kind):
            if isinstance(member, property) and not name.startswith("_"):
                yield from _of_type(f"{path}.{name}", get_type_hints(member.fget)["return"])
            elif inspect.isroutine(member) and not name.startswith("_"):
                yield from _of_signature(f"{path}.{name}", member)
    elif inspect.isclass(kind) and issubclass(kind, Enum):
        yield from (f"{path}: {one.value!r}" for one in kind)
    else:
        yield f"{path}: {kind.__name__}"


def of_action(action):
    yield from (f"output {name}" for name in action["outputs"])
    for name, one in action["inputs"].items():
        yield f"input {name}: {'required' if one.get('required') else 'default ' + repr(one.get('default'))}"


def of_journal(lines):
    for line in lines:
        yield f"version {line['version']}, aspect {line['aspect']}"
        yield from (f"{key}: {type(value).__name__}" for key, value in line.items())


def of_events(events):
    for event in events:
        yield f"{event['changeType']} {event['entityType']} {event['entityUrn']} {event['aspectName']}"
        yield from (fact for fact in of_json("event", event) if fact.count(".") <= 2)

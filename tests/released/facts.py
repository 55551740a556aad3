"""Describes a stored format as one fact a line, so that an addition only adds lines."""

from released.shop import sample


def missing(name, facts):
    """Return the lines of a sample that no longer hold."""
    recorded = set(sample(name).splitlines())
    assert recorded
    return sorted(recorded - set(facts))


def differences(actual, recorded, path=""):
    """List where `actual` lacks or changes what was recorded. Further keys are no difference."""
    if isinstance(recorded, dict) and isinstance(actual, dict):
        pairs = {key: (actual.get(key, "(absent)"), value) for key, value in recorded.items()}
    elif isinstance(recorded, list) and isinstance(actual, list) and len(actual) == len(recorded):
        pairs = dict(enumerate(zip(actual, recorded, strict=True)))
    else:
        return [] if actual == recorded else [f"{path} is {actual!r}, not {recorded!r}"]
    return [line for key, pair in pairs.items() for line in differences(*pair, f"{path}/{key}")]


def of_json(path, value):
    yield f"{path}: {type(value).__name__}"
    if isinstance(value, dict):
        for key, child in value.items():
            yield from of_json(f"{path}.{key}", child)
    elif isinstance(value, list):
        for child in value:
            yield from of_json(f"{path}[]", child)


def of_journal(lines):
    for line in lines:
        yield f"version {line['version']}, aspect {line['aspect']}"
        yield from (f"{key}: {type(value).__name__}" for key, value in line.items())


def of_events(events):
    for event in events:
        yield f"{event['changeType']} {event['entityType']} {event['entityUrn']} {event['aspectName']}"
        yield from (fact for fact in of_json("event", event) if fact.count(".") <= 2)

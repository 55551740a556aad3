"""Renders Jinja in a sandbox, once for each moment and for each way in which an unknown value could lead it.

Nothing here limits time or memory, so call it through `bounded.TemplateRunner`.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from jinja2 import StrictUndefined, TemplateNotFound, TemplateSyntaxError
from jinja2.sandbox import SandboxedEnvironment

from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.templates.airflow import airflow_values
from catalog_sync.templates.missing import Rendering, marked_in, refusal
from catalog_sync.templates.sandbox import EXTENSIONS, Include, Sandbox
from catalog_sync.templates.unknown import Choices

MAX_CHARACTERS = 5_000_000
_MAX_BRANCHES = 32
_FILE_TAGS = ("include", "import", "extends")  # another file may use any value


class Rejected(NotUnderstood):
    """The template itself raises an error, so no run that builds the table takes this branch."""


def render(text: str, /, **values: Any) -> str:
    """Render text that is not a model, with only the given values."""
    with _failures_explained():
        sandbox = SandboxedEnvironment(undefined=StrictUndefined, extensions=EXTENSIONS)
        return capped(sandbox.from_string(text).generate(values))


def render_airflow(
    text: str, settings: Mapping[str, Any], moments: list[datetime], include: Include
) -> list[Rendering]:
    sandbox = Sandbox(include, settings.get("functions", {}))
    with _failures_explained():
        template = sandbox.from_string(text)
    words = set(re.findall(r"\w+", text))
    uses_other_files = not words.isdisjoint(_FILE_TAGS)

    def is_used(name: str) -> bool:
        return uses_other_files or name in words

    def generate(moment: datetime) -> Iterator[str]:
        sandbox.use(airflow_values(sandbox, settings, moment, is_used), moment)
        return template.generate()

    return render_branches(sandbox.choices, generate, moments)


def render_branches(
    choices: Choices, generate: Callable[[datetime], Iterable[str]], moments: Iterable[datetime]
) -> list[Rendering]:
    """Return one rendering for each branch. The last has no texts if some could not be tried."""
    choices.restart()
    rejections: list[Rejected] = []
    branches: dict[tuple[bool, ...], dict[str, None]] = {}

    def try_each_branch(moment: datetime) -> bool:
        for _ in range(_MAX_BRANCHES):
            try:
                sql = capped(generate(moment))
                branches.setdefault(tuple(choices.answers.values()), {})[sql] = None
            except Rejected as error:
                rejections.append(error)
            except Exception as error:
                if not choices.answers or isinstance(error, NotUnderstood | MemoryError):
                    raise
                return False
            if not choices.advance():
                return True
        return False

    with _failures_explained():
        is_complete = all(map(try_each_branch, moments))
    if is_complete and not branches:
        raise rejections[0]
    deciding = "".join(missing.mark for missing in choices.missing)
    renderings = [Rendering(list(texts), deciding) for texts in branches.values()]
    if not is_complete:
        renderings.append(Rendering([], deciding))
    return renderings


@contextmanager
def _failures_explained() -> Iterator[None]:
    """Turn a template's failure into `NotUnderstood`."""
    try:
        yield
    except (NotUnderstood, MemoryError):
        raise
    except TemplateSyntaxError as error:
        reason = f"line {error.lineno} of {error.name or 'it'} is not valid Jinja: {error.message}"
        raise NotUnderstood(reason, "are not valid Jinja") from None
    except Exception as error:  # a template can raise whatever Python can
        if missing := marked_in(str(error)):
            raise refusal(missing) from None
        if isinstance(error, TemplateNotFound):
            what = f"`{error.name}`, which is not in the repository"
            raise NotUnderstood(f"it includes {what}", f"include {what}") from None
        reason = f"its template fails ({type(error).__name__}: {str(error)[:200]})"
        raise NotUnderstood(reason, "have a template that fails") from None


def capped(parts: Iterable[str]) -> str:
    """Join the parts of a rendering, and refuse it as soon as it is too long."""
    size = 0
    taken = []
    for part in parts:
        size += len(part)
        if size > MAX_CHARACTERS:
            reason = f"its template gives over {MAX_CHARACTERS:,} characters"
            raise NotUnderstood(reason, "have a template that goes over the limits")
        taken.append(part)
    return "".join(taken)

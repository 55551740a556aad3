"""Renders the Jinja in a dbt project, as far as that is possible without dbt."""

import json
import os
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from jinja2 import Environment, StrictUndefined, TemplateSyntaxError, nodes

from catalog_sync.model.change import Json
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.secrets import is_secret_variable
from catalog_sync.project.shared_text import SharedText, reference_to
from catalog_sync.templates.bounded import OverLimit, TemplateRunner, has_jinja
from catalog_sync.templates.rendering import render
from catalog_sync.yamlio.text import MAX_CHARACTERS

NAMING: tuple[str, ...] = ("alias", "schema", "dataset", "database", "project")
NAMING += tuple(f"target_{key}" for key in NAMING[1:])  # of a snapshot
_COMPUTED = "need a table whose name is computed in config()"
_MAX_CONFIG_CHARACTERS = 1_000_000


class Jinja:
    """Renders descriptions and names. Each method raises `NotUnderstood` for what only dbt could work out."""

    def __init__(
        self,
        variables: Json,
        limits: TemplateRunner,
        blocks: Mapping[str, str | None] | None = None,
        shared: SharedText | None = None,
    ) -> None:
        """In `blocks`, None stands for a block that could not be decoded."""
        self._variables, self._blocks, self._shared = variables, blocks or {}, shared
        self._limits, self._characters = limits, 0
        self._block, self._plain = cache(self._render_block), cache(self._render)

    def description(self, text: str) -> str:
        return self._render(text, doc=lambda *names: self._block(names[-1]), var=self._var)

    def name(self, text: Any) -> str:
        """Render a setting that dbt reads before it knows its target, such as a path."""
        # Only names may use `env_var`, since a description would put the variable's value into Git.
        return self._render(str(text or ""), var=self._var, env_var=_env_var)

    def config_in(self, sql: str) -> Json:
        """Return the arguments of `config()`. If one in `NAMING` is computed or set twice, its value is an error."""
        try:
            config, computed = self._limits.run(_constants_of_config, sql) if "config" in sql else ({}, [])
        except NotUnderstood as error:
            return {"alias": error}
        reasons = {key: NotUnderstood(f"its `{key}` in config() is computed", _COMPUTED) for key in NAMING}
        return {**config, **{key: reasons.get(key) for key in computed}}

    def _render(self, text: str, **functions: Callable[..., Any]) -> str:
        if not has_jinja(text):
            return text.strip()
        if self._characters > MAX_CHARACTERS:
            raise OverLimit(f"the project's templates give over {MAX_CHARACTERS:,} characters")
        try:
            rendered: str = self._limits.run(render, text, **functions)
            self._characters += len(rendered)
            return rendered.strip()
        except OverLimit:
            raise
        except NotUnderstood:
            raise NotUnderstood(f"only dbt can render `{' '.join(text.split())[:80]}`") from None

    def _render_block(self, name: str) -> str:
        """Render a block, or keep the reference to it if that gives the same text in a sidecar."""
        if (block := self._blocks[name]) is None:
            raise OverLimit("its block is not UTF-8")
        text = self._render(block)
        return reference_to(name) if self._shared and self._shared.text_of(name) == text else text

    def _var(self, name: str, *default: Any) -> Any:
        value = self._variables[name] if name in self._variables or not default else default[0]
        return self._plain(value) if isinstance(value, str) else value


def environment_variable(name: str) -> tuple[bool, str | None]:
    """Tell whether a variable is a secret, and give its value if it is not."""
    return (True, None) if is_secret_variable(name) else (False, os.getenv(name))


def _env_var(name: str, *default: Any) -> Any:
    if is_secret_variable(name):
        raise OverLimit(f"its name would hold the secret `{name}`")
    return os.environ[name] if name in os.environ or not default else default[0]


def _constants_of_config(sql: str) -> tuple[Json, list[str]]:
    """Return the constant arguments and the names of the others. This can be slow, so use `TemplateRunner`."""
    jinja = Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"], undefined=StrictUndefined)
    try:
        calls = [call for call in jinja.parse(sql).find_all(nodes.Call) if getattr(call.node, "name", "") == "config"]
    except TemplateSyntaxError as error:
        raise NotUnderstood(f"line {error.lineno} of its SQL is not valid Jinja", "are not valid Jinja") from None
    except (RecursionError, ValueError):
        raise NotUnderstood("the Jinja in its SQL is too deeply nested, or has too long a number") from None
    config: Json = {}
    computed = []
    for call in calls:
        if call.dyn_kwargs or not all(isinstance(argument, nodes.Dict) for argument in call.args):
            raise NotUnderstood("the arguments of its config() are computed", _COMPUTED)
        pairs = [(word.key, word.value) for word in call.kwargs]
        for argument in call.args:
            pairs += [(str(getattr(pair.key, "value", "")), pair.value) for pair in getattr(argument, "items", ())]
        for key, node in pairs:
            try:
                value = json.loads(json.dumps(node.as_const()))
                if config.setdefault(key, value) != value:
                    computed.append(key)
            except Exception as error:  # a filter can raise whatever Python can
                if MemoryError in (type(error), type(error.__cause__)):
                    raise MemoryError from None
                computed.append(key)
    if len(json.dumps(config)) > _MAX_CONFIG_CHARACTERS:
        raise NotUnderstood(f"its config() has over {_MAX_CONFIG_CHARACTERS:,} characters")
    return config, computed

"""Gets a project's graph, from `dataform compile` or from its saved output."""

import json
import os
import re
import shutil
import tempfile
from pathlib import Path

from catalog_sync.frameworks.dataform.inputs import SETTINGS_FILES, inputs_key
from catalog_sync.frameworks.remembering import SCRATCH_PREFIX, remembered
from catalog_sync.frameworks.running import SECONDS, environment, find_tool, run_tool, without_credentials
from catalog_sync.frameworks.seam import PLACEHOLDER, Request
from catalog_sync.model.change import Json
from catalog_sync.model.problem import ConfigError, Location, Problem, SyncError, listing
from catalog_sync.model.secrets import SIGN_IN_FILES
from catalog_sync.yamlio.reader import read_yaml, typed_scalar
from catalog_sync.yamlio.text import decode

# The keys of `sql.values.projectConfig`. They are what a release configuration can change, besides variables.
_FLAGS = {
    "defaultDatabase": "--default-database",
    "defaultSchema": "--default-schema",
    "databaseSuffix": "--database-suffix",
    "schemaSuffix": "--schema-suffix",
    "tablePrefix": "--table-prefix",
}
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_GENERAL_FIX = "Fix that, so that `dataform compile` succeeds."


def from_root(request: Request, file: str) -> str:
    """Turn a path in the project into one from the repository's root."""
    return Path(request.folder, file).as_posix()


def settings_file(request: Request) -> str:
    folder = request.root / request.folder
    return next((name for name in SETTINGS_FILES if (folder / name).is_file()), SETTINGS_FILES[0])


def compiled_graph(request: Request) -> Json:
    graph = _saved_graph(request.manifest, request.root) if request.manifest else _remembered_graph(request)
    if errors := graph.get("graphErrors", {}).get("compilationErrors"):
        raise ConfigError.of(_compilation_problems(errors, request))
    return graph


def _graph_in(output: str) -> Json | None:
    """Find the graph in the tool's output. Dataform 2 prints a line of its log first."""
    for start in re.finditer(r"(?m)^\{", output):
        try:
            found, _ = json.JSONDecoder().raw_decode(output, start.start())
        except (ValueError, RecursionError):
            continue
        if isinstance(found.get("projectConfig"), dict) and isinstance(found.get("graphErrors", {}), dict):
            return dict(found)
    return None


def _saved_graph(path: Path, root: Path) -> Json:
    name = path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)
    fix = f"Write it with `dataform compile --json > {name}`, or remove `manifest` from datasets.yml."
    try:
        graph = _graph_in(decode(name, path.read_bytes(), "replace"))
    except OSError as error:
        raise ConfigError("framework-failed", f"This cannot be read: {error.strerror}.", fix, Location(name)) from None
    if graph is None:
        raise ConfigError("framework-failed", "This is not the output of `dataform compile`.", fix, Location(name))
    return graph


def _remembered_graph(request: Request) -> Json:
    def find_key() -> str:
        flags = _flags(request, Location(from_root(request, settings_file(request))))
        return inputs_key(request.root / request.folder, (flags, _variables(request)))

    def run() -> tuple[Json, bool]:
        graph = _compile(request)
        return graph, not graph.get("graphErrors", {}).get("compilationErrors")

    return remembered(request, find_key, run)


def _compile(request: Request) -> Json:
    place = Location(from_root(request, settings_file(request)))
    folder = request.root / request.folder
    tool = find_tool("dataform", f"Install it with `{install_command(folder)}`.", place)
    flags = _flags(request, place)
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX) as temporary:
        scratch = Path(temporary).resolve()
        copy = scratch / "project"
        _copy_project(folder, copy)
        _set_variables(copy / settings_file(request), request, place)
        # Dataform 2 writes a log where it is started. It sends analytics only from a terminal, and 3 has none.
        arguments = [tool, "compile", str(copy), "--json", f"--timeout={SECONDS}s", *flags]
        variables = without_credentials(environment(request), scratch)
        variables |= {"TMPDIR": str(scratch), "npm_config_audit": "false"}
        finished = run_tool(arguments, scratch, variables, place)
    graph = _graph_in(finished.stdout)
    if graph is not None and (finished.returncode == 0 or graph.get("graphErrors")):
        return graph
    said = (finished.stderr.strip() or finished.stdout).replace(str(copy), request.folder)
    message = _without_stack(said) or f"it ended with status {finished.returncode}."
    raise ConfigError("framework-failed", f"`dataform compile` failed: {message}", _fix(message, request), place)


def install_command(folder: Path) -> str:
    return f"npm install --global {cli_package(folder)}"


def cli_package(folder: Path) -> str:
    """Name a Dataform that can compile this project. Dataform 3 refuses an older core."""
    try:
        core = json.loads((folder / "package.json").read_bytes())["dependencies"]["@dataform/core"]
    except (OSError, ValueError, LookupError, TypeError):
        core = ""
    old = re.match(r"[~^=v]*([12])\.", str(core))
    return f"@dataform/cli@{old[1] if old else 3}"


def _flags(request: Request, place: Location) -> list[str]:
    settings = request.sql.get("values", {}).get("projectConfig", {})
    if not isinstance(settings, dict) or settings.keys() - _FLAGS.keys():
        message = "`sql.values.projectConfig` in datasets.yml holds something that Dataform cannot be given."
        raise ConfigError("framework-failed", message, f"Use only the keys {listing(_FLAGS)}.", place)
    return [f"{_FLAGS[key]}={_as_text(value, request)}" for key, value in settings.items()]


def _as_text(value: object, request: Request) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    has_unset_variable = re.search(r"\$\{\w+\}", text)
    return PLACEHOLDER if has_unset_variable or request.holds_secret(text) else text


def _copy_project(folder: Path, copy: Path) -> None:
    """Copy what Dataform may read. It refuses a `node_modules` that is a link, so that one is followed."""

    def unwanted(parent: str, names: list[str]) -> list[str]:
        skipped = []
        for name in names:
            path = Path(parent, name)
            if path.is_dir():
                is_hidden = name.startswith(".") and Path(parent) == folder
                if is_hidden or name == "node_modules" or path.resolve() == copy.parent:
                    skipped.append(name)
            elif not path.is_file() or name == ".df-credentials.json" or path.resolve().match(SIGN_IN_FILES):
                skipped.append(name)
        return skipped

    shutil.copytree(folder, copy, symlinks=True, ignore=unwanted, copy_function=_link_or_copy)
    if (folder / "node_modules").is_dir():
        shutil.copytree(folder / "node_modules", copy / "node_modules", symlinks=True, copy_function=_link_or_copy)


def _link_or_copy(source: str, destination: str) -> None:
    # Dataform itself writes a `package.json`, but only where there is none.
    try:
        os.link(source, destination)
    except OSError:
        shutil.copyfile(source, destination)


def _variables(request: Request) -> dict[str, str]:
    return {name: _as_text(value, request) for name, value in request.sql.get("vars", {}).items()}


def _set_variables(settings: Path, request: Request, place: Location) -> None:
    """Write `sql.vars` into the copy's settings, since `--vars` cuts a value at a comma or an equals sign."""
    variables = _variables(request)
    if not variables:
        return
    content = (request.root / place.path).read_bytes()
    try:
        is_json = settings.suffix == ".json"
        data = json.loads(content) if is_json else read_yaml(place.path, content, plain=typed_scalar).data
        content = json.dumps(data | {"vars": (data.get("vars") or {}) | variables}).encode()
    except (SyncError, ValueError, TypeError, AttributeError):
        message = "These settings cannot be read, so `sql.vars` cannot be added to them."
        raise ConfigError("framework-failed", message, _GENERAL_FIX, place) from None
    settings.unlink()  # it is a link to the project's own file
    settings.write_bytes(content)


def _without_stack(said: str) -> str:
    lines = []
    for line in _COLOUR.sub("", said).splitlines():
        line = re.sub(r"^(Dataform encountered an error: |Error: )+", "", line).strip()
        if line and not line.startswith(("at ", '{"level"')):
            lines.append(line)
    return " ".join(list(dict.fromkeys(lines))[:8])[:1000]


def _fix(message: str, request: Request) -> str:
    if "is not compatible with @dataform/cli" in message:
        return f"Use the Dataform that matches the project: `{install_command(request.root / request.folder)}`."
    if "dataform install" in message:
        return f"Install the project's packages with `dataform install {request.folder}`."
    if "npm i" in message:
        return "Dataform fetches `dataformCoreVersion` with npm each time. Check that version, and that npm works."
    return _GENERAL_FIX


def _compilation_problems(errors: list[Json], request: Request) -> list[Problem]:
    problems = []
    for error in errors:
        file = error.get("fileName", "")
        if not (request.root / request.folder / file).is_file():
            file = settings_file(request)
        message = f"Dataform cannot compile this: {_without_stack(error.get('message', ''))}"
        problems.append(Problem("framework-failed", message, _GENERAL_FIX, Location(from_root(request, file))))
    # An error for which Dataform names no file repeats one for which it does.
    settings = from_root(request, settings_file(request))
    placed = [problem for problem in problems if problem.location != Location(settings)]
    return list(dict.fromkeys(placed or problems))

- id: catalog-sync-validate
  name: catalog-sync validate
  description: Checks the sidecars of every project in the repository, offline.
  entry: catalog-sync validate --all-projects
  language: python
  files: (?i)\.(sqlx?|ya?ml|md)$
  # A changed file can break another, so the tool selects for itself.
  pass_filenames: false
  require_serial: true
  # pre-commit runs `pip install .` with these arguments. They leave out DataHub's SDK and Google's clients, which
  # `validate` never imports.
  additional_dependencies:
    - --no-deps
    - --constraint=requirements.txt
    - attrs
    - click
    - expandvars
    - jinja2
    - jsonschema
    - jsonschema-specifications
    - markdown-it-py
    - markupsafe
    - mdurl
    - msgspec
    - pathspec
    - pendulum
    - platformdirs
    - pygments
    - python-dateutil
    - pyyaml
    - referencing
    - rich
    - rpds-py
    - ruamel-yaml
    - six
    - sqlglot
    - sqlglotc
    - typing-extensions
    - tzdata

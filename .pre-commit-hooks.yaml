- id: catalog-sync-validate
  name: catalog-sync validate
  description: Checks the sidecars of every project in the repository, offline.
  entry: catalog-sync validate --all-projects
  language: python
  files: (?i)\.(sql|ya?ml|md)$
  # A changed file can break another, so the tool selects for itself.
  pass_filenames: false
  require_serial: true

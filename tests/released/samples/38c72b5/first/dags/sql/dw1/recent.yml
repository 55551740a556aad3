version: 1
table:
  name: recent
  description: The latest orders, which a job exports as ARRAY<STRING> every night.

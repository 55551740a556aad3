version: 1
table:
  dataset_id: scratch
  name: basket_sizes
  description: An experiment. It is not synced, since datasets.yml does not list this directory.

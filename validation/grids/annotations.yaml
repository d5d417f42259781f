# What five annotations are worth. Its seed and designs had no part in choosing the prior.
seed: 2031
replicates: 16
scenario: {n: 200, p: 500, signals: 15, smallest: 0.15, largest: 0.6, positions: random, annotations: 5}
factors:
  columns:
    independent: {}
    AR(1) 0.9: {columns: ar1, rho: 0.9}
  annotations:
    useless: {}
    informative: {enrichment: 20}
methods:
  plain: {prior: spike_slab}
  annotated: {prior: annotated, told: annotations}
sampling: {likelihood: gaussian, background: true}

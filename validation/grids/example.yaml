# A small study to copy. Any registered prior or rule can be a method.
# Its figure is docs/images/study.png.
seed: 1
replicates: 10
scenario: {n: 80, p: 40, signals: 4, smallest: 0.4, largest: 1.2, positions: random}
factors:
  columns:
    independent: {}
    blocks 0.95: {columns: blocks, rho: 0.95}
  signals:
    four: {}
    none: {signals: 0}
methods:
  default: {}
  FDR 0.1: {rule: {name: fdr, level: 0.1}}
  horseshoe S2M: {prior: horseshoe, rule: s2m}

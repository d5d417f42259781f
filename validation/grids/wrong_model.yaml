# Truths that the textbook model misses. Its seed had no part in choosing the defaults.
seed: 2028
replicates: 8
scenario: {signals: 6, smallest: 0.2, largest: 0.6, positions: random, noise: 0.8}
factors:
  design:
    wheat:
      X: {file: wheat.csv.gz, exclude: [yield_env1, yield_env2, yield_env4, yield_env5, fold]}
    mice: {X: {file: mice.csv.gz, exclude: [weight, sex, cage]}, n: 600, p: 1500}
    n3finemapping: {X: {file: n3finemapping.csv.gz, exclude: [y1, y2]}}
    eyedata: {X: {file: eyedata.csv, exclude: [y]}, smallest: 0.4, largest: 1.2}
    synthetic: {n: 400, p: 1000, columns: ar1, rho: 0.5}
  truth:
    sparse: {}
    polygenic: {polygenic: 1}
    related rows: {related: 1}
    hidden factors: {hidden: 5}
methods:
  default: {}
  spike_slab: {prior: spike_slab, max_sweeps: 2000}
sampling: {max_sweeps: 8000}

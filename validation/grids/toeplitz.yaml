# A setting of Ray and Bhattacharya (2018): ten neighbouring signals among 5,000 Toeplitz columns.
seed: 2018
replicates: 25
scenario: {n: 200, p: 5000, columns: ar1, rho: 0.9, signals: 10, smallest: 0.75, largest: 3, noise: 1.5}
factors:
  signs:
    positive: {negative: 0}
    random: {negative: 0.5}
methods:
  spike_slab default: {prior: spike_slab}
  spike_slab fdr: {prior: spike_slab, rule: fdr}
  horseshoe default: {prior: horseshoe}
  horseshoe savs: {prior: horseshoe, rule: savs}
  horseshoe savs, published: {prior: horseshoe, rule: {name: savs, penalty: 1}}
  horseshoe s2m: {prior: horseshoe, rule: s2m}
  horseshoe two_means: {prior: horseshoe, rule: two_means}
  horseshoe dss: {prior: horseshoe, rule: dss}
sampling: {draws: 500, thin: 2, burnin: 500, chains: 2}

"""Time millipede: repeated inclusion probabilities, or weighted draws for other outcomes."""

import time
from importlib.metadata import version

import job
import millipede
import numpy as np
import pandas as pd

X, y = job.read_data()
table = pd.DataFrame(X).add_prefix("x").assign(y=y)
likelihood = job.settings["likelihood"]
version_info = {"version": version("millipede-regression")}


def estimate_inclusion(seed, sweeps):
    start = time.perf_counter()
    selector = millipede.NormalLikelihoodVariableSelector(
        table,
        "y",
        S=float(job.settings["signals"]),
        tau=1 / float(job.settings["slab_variance"]),
        precompute_XX=True,
    )
    selector.run(T=sweeps, T_burnin=sweeps // 4, verbosity=None, seed=seed)
    return selector.pip.to_numpy(), time.perf_counter() - start


def run_chain(seed, burnin, draws):
    prior = {"S": min(5.0, X.shape[1] / 11), "tau": 1.0}
    if likelihood == "logistic":
        selector = millipede.BernoulliLikelihoodVariableSelector(table, "y", **prior)
    else:
        with_offset = table.assign(offset=np.log(y.mean()))
        selector = millipede.NegativeBinomialLikelihoodVariableSelector(
            with_offset, "y", "offset", **prior
        )
    selector.run(T=draws, T_burnin=burnin, verbosity=None, streaming=False, seed=seed)
    return selector.samples.beta[:, : X.shape[1]], selector.samples.weight


def sample(burnin, draws):
    return zip(*[run_chain(seed, burnin, draws) for seed in range(job.CHAINS)], strict=True)


if likelihood == "gaussian":
    runs = [
        estimate_inclusion(seed, int(job.settings["sweeps"]))
        for seed in range(int(job.settings["runs"]))
    ]
    probabilities, seconds = zip(*runs, strict=True)
    job.write_result(
        {**version_info, "seconds": float(np.median(seconds))}, inclusion=probabilities
    )
else:
    (beta, weights), metadata = job.sample_within_budget(sample)
    job.write_result(version_info | metadata, beta=beta, weights=weights)

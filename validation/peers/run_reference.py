"""Time vsusp 0.1.0 from PyPI."""

import job

import vsusp

X, y = job.read_data()
prior = job.settings["prior"]


def sample(burnin, draws):
    fit = getattr(vsusp, f"fit_{prior}")
    return fit(X, y, draws=draws, burnin=burnin, chains=job.CHAINS, random_state=1)


fit, metadata = job.sample_within_budget(sample)
scale = fit.extra["tau2" if prior == "horseshoe" else "q"]
job.write_result(
    {**metadata, "version": vsusp.__version__}, beta=fit.coefficient_draws, scale=scale
)

"""vsusp's default models written in PyMC and sampled by nutpie. It runs in the peer's environment.

    python nutpie_models.py JOB.npz RESULT.npz

The job holds standardised ``X``, a prepared ``y``, and ``settings``: JSON with ``likelihood``,
``global_scale``, ``center`` (of the intercept's prior) and nutpie's own options. The result holds
draws with axes (chain, draw, ...), ``divergences``, and the ``seconds`` spent after compiling.
"""

import json
import sys
import time

import numpy as np
import nutpie
import pymc as pm

LIKELIHOODS_WITH_NOISE = ("gaussian", "student_t", "survival")
OUTPUT_VARIABLES = ("beta", "intercept", "tau2", "sigma2", "dispersion", "df")


def build_horseshoe_model(X, y, likelihood, global_scale, center=0.0):
    """The non-centred horseshoe, with the cap that vsusp gives it on a link scale."""
    p = X.shape[1]
    with pm.Model() as model:
        tau = pm.HalfCauchy("tau", global_scale)
        pm.Deterministic("tau2", tau**2)
        scale = tau * pm.HalfCauchy("local", 1, shape=p)
        if likelihood in LIKELIHOODS_WITH_NOISE:
            # σ² ~ InverseGamma(0.001, ε) for a negligible ε
            log_sigma = pm.Flat("log_sigma")
            pm.Potential("noise_prior", -0.002 * log_sigma)
            sigma = pm.math.exp(log_sigma)
            pm.Deterministic("sigma2", sigma**2)
            scale, intercept = sigma * scale, pm.Flat("intercept", initval=center)
        else:
            scale = scale / pm.math.sqrt(1 + (scale / 5) ** 2)
            intercept = pm.Normal("intercept", center, 10)
        eta = intercept + X @ pm.Deterministic("beta", scale * pm.Normal("z", shape=p))

        if likelihood == "gaussian":
            pm.Normal("y", eta, sigma, observed=y)
        elif likelihood == "student_t":
            df = pm.Deterministic("df", 1 + pm.LogNormal("excess", np.log(8), 1.25))
            pm.StudentT("y", nu=df, mu=eta, sigma=sigma, observed=y)
        elif likelihood == "logistic":
            successes, trials = y.T if y.ndim == 2 else (y, 1)
            pm.Binomial("y", n=trials, logit_p=eta, observed=successes)
        elif likelihood == "negative_binomial":
            dispersion = pm.LogNormal("dispersion", np.log(0.3), 2)
            pm.NegativeBinomial("y", mu=pm.math.exp(eta), alpha=1 / dispersion, observed=y)
        else:
            log_time, uncensored, censored = (
                np.log(y[:, 0]),
                *(np.flatnonzero(y[:, 1] == v) for v in (1, 0)),
            )
            pm.Normal("y", eta[uncensored], sigma, observed=log_time[uncensored])
            z = (eta[censored] - log_time[censored]) / sigma
            pm.Potential("censored", pm.logcdf(pm.Normal.dist(), z).sum())
    return model


def sample(X, y, *, likelihood, global_scale, center=0.0, **options):
    compiled = nutpie.compile_pymc_model(
        build_horseshoe_model(X, y, likelihood, global_scale, center)
    )
    start = time.perf_counter()
    trace = nutpie.sample(compiled, cores=1, progress_bar=False, save_warmup=False, **options)
    seconds = time.perf_counter() - start
    draws = {
        name: trace.posterior[name].values for name in OUTPUT_VARIABLES if name in trace.posterior
    }
    return {**draws, "seconds": seconds, "divergences": int(trace.sample_stats["diverging"].sum())}


if __name__ == "__main__":
    job = np.load(sys.argv[1])
    np.savez(sys.argv[2], **sample(job["X"], job["y"], **json.loads(str(job["settings"]))))

"""Samplers for non-Gaussian outcomes: agreement with NUTS, and mixing on difficult data."""

import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from validation.result_tables import Row, Tables
from validation.settings import Settings
from validation.study import fit_quietly
from vsusp.arrays import Floats
from vsusp.posterior.convergence import assess_convergence
from vsusp.posterior.diagnostics import compute_mcse_mean

PEER_SCRIPT = Path(__file__).parent / "peers" / "nutpie_models.py"


def simulate_case(case: str, n: int, p: int, seed: int) -> tuple[Floats, Floats, str]:
    """Return standardised X with three non-zero effects, y, and the likelihood's name."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    eta = X[:, :3] @ [1, -0.7, 0.4]
    if case == "rare events":
        return X, 1.0 * (rng.random(n) < expit(eta + np.log(15 / n))), "logistic"
    if case == "separation":
        return X, 1.0 * (eta > 0), "logistic"
    if case == "large counts":
        return X, 1.0 * rng.poisson(rng.gamma(3, np.exp(8.5 + eta / 4) / 3)), "negative_binomial"
    if case == "small counts":
        return X, 1.0 * rng.poisson(rng.gamma(2, np.exp(0.5 + eta / 3) / 2)), "negative_binomial"
    if case == "heavy tails":
        return X, eta + rng.standard_t(3, n), "student_t"
    log_time = eta + rng.standard_normal(n)
    censoring_time = np.sort(log_time)[29]
    return (
        X,
        np.column_stack([np.exp(np.minimum(log_time, censoring_time)), log_time <= censoring_time]),
        "survival",
    )


def sample_with_nutpie(python: str, X: Floats, y: Floats, **settings: Any) -> dict[str, Floats]:
    with tempfile.TemporaryDirectory() as directory:
        job, result = Path(directory) / "job.npz", Path(directory) / "result.npz"
        np.savez(job, X=X, y=y, settings=json.dumps(settings))
        subprocess.run([python, PEER_SCRIPT, job, result], check=True)
        return dict(np.load(result))


def compare_with_nutpie(settings: Settings) -> list[Row]:
    """Compare first and second moments under the horseshoe, as differences over their MCSE."""
    assert settings.pymc is not None
    rows = []
    for case in ("rare events", "small counts", "heavy tails", "heavy censoring"):
        X, y, likelihood = simulate_case(case, 150, 5, seed=2)
        options = {"likelihood": likelihood, "chains": 4, "draws": 50 if settings.quick else 4000}
        fit = fit_quietly(X, y, prior="horseshoe", random_state=1, n_jobs=1, **options)
        reference = sample_with_nutpie(
            settings.pymc,
            X,
            y,
            global_scale=fit.metadata["resolved_prior"]["global_scale"],
            center=fit.likelihood.units(fit.design.outcome).center,
            **{**options, "tune": 1000, "target_accept": 0.98, "seed": 1},
        )
        sampled = {"beta": fit.coefficient_draws, "intercept": fit.intercept_draws}
        sampled |= {"sigma2": fit.sigma2_draws, **fit.posterior.prior_draws}
        sampled |= fit.posterior.likelihood_draws
        positive = [name for name in ("tau2", "sigma2", "dispersion", "df") if name in reference]
        samples = [
            np.dstack(
                [draws["beta"], draws["intercept"], *(np.log(draws[name]) for name in positive)]
            )
            for draws in (sampled, reference)
        ]
        center, sd = samples[1].mean(axis=(0, 1)), samples[1].std(axis=(0, 1))
        moments = [np.dstack([draws, (draws - center) ** 2]) for draws in samples]
        difference = moments[0].mean(axis=(0, 1)) - moments[1].mean(axis=(0, 1))
        z = difference / np.hypot(*map(compute_mcse_mean, moments))
        rows.append(
            {
                "likelihood": likelihood,
                "case": case,
                "moments": len(z),
                "largest_z": np.abs(z).max(),
                "rms_z": np.sqrt(np.mean(z**2)),
                "largest_gap_in_sd": np.abs(difference[: len(sd)] / sd).max(),
                "nutpie_divergences": int(reference["divergences"]),
            }
        )
    return rows


def measure_mixing(settings: Settings) -> list[Row]:
    """Report the minimum bulk ESS per second, R-hat, and the scheme that burn-in selected."""
    row_counts = {
        "rare events": 4000,
        "large counts": 300,
        "heavy censoring": 600,
        "separation": 100,
    }
    rows = []
    for case, n in row_counts.items():
        X, y, likelihood = simulate_case(case, n, 20, seed=3)
        options = {"likelihood": likelihood, "random_state": 1, "n_jobs": 1}
        fit_quietly(X, y, draws=10, burnin=10, **options)  # loads the compiled code
        start = time.process_time()
        fit = fit_quietly(X, y, **settings.get_sampling_options(draws=1000), **options)
        seconds = time.process_time() - start
        convergence = assess_convergence(fit.posterior, fit.design)
        metrics = {"rhat": convergence.max_rhat, "ess_per_second": convergence.min_ess / seconds}
        rows.append({"case": case, "n": n, "scheme": fit.metadata["scheme"], **metrics})
    return rows


def run_study(settings: Settings) -> Tables:
    return {"against_nutpie": compare_with_nutpie(settings), "hard_cases": measure_mixing(settings)}

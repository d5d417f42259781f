"""Check that vsusp's fits open in ArviZ, and that PyMC's draws load in vsusp.

    python validation/interoperability.py PYTHON

PYTHON is the interpreter of an environment with pymc, arviz and h5netcdf. This file runs
there too, with --peer: it opens two fits that vsusp stored, and samples a small horseshoe model.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

NAMES = ["größe", "a+b", "<b>", "x4", "x5", "x6", "x7", "x8"]
PRIORS = ("spike_slab", "horseshoe")


def run_peer(directory: Path) -> None:
    """Summarise the stored fits with ArviZ, and fit their data with PyMC."""
    import arviz as az
    import pymc as pm

    summaries = {"versions": f"ArviZ {az.__version__}, PyMC {pm.__version__}"}
    for prior in PRIORS:
        stored = az.from_netcdf(directory / f"{prior}.nc")
        summary = az.summary(stored, var_names=["beta"], round_to="none")
        summaries[prior] = {"rows": list(summary.index), "mean": list(summary["mean"])}
    (directory / "seen.json").write_text(json.dumps(summaries))

    X, y = stored.constant_data["X"].values, stored.observed_data["y"].values
    with pm.Model(coords={"predictor": NAMES}):
        sigma = pm.HalfNormal("sigma", 2.5)
        scale = pm.HalfCauchy("tau", 1) * pm.HalfCauchy("local", 1, dims="predictor")
        z = pm.Normal("z", dims="predictor")
        beta = pm.Deterministic("beta", sigma * scale * z, dims="predictor")
        pm.Normal("y", pm.Normal("intercept", 0, 10) + X @ beta, sigma, observed=y)
        trace = pm.sample(
            300, tune=300, chains=2, cores=1, random_seed=1, nuts_sampler="pymc",
            progressbar=False,
        )  # fmt: skip
    trace.posterior.to_dataset().drop_attrs().to_netcdf(
        directory / "pymc.nc", group="posterior", engine="h5netcdf"
    )


def check_interoperability(python: str, directory: Path) -> None:
    import xarray as xr

    import vsusp

    rng = np.random.default_rng(1)
    X = rng.normal(size=(100, len(NAMES)))
    y = 3 + X[:, :3] @ [2, -1.5, 1] + rng.normal(size=100)
    fits = {p: vsusp.fit(X, y, prior=p, feature_names=NAMES, random_state=1) for p in PRIORS}
    for prior, fit in fits.items():
        fit.save(directory / f"{prior}.nc")
    subprocess.run([python, __file__, "--peer", str(directory)], check=True)

    summaries = json.loads((directory / "seen.json").read_text())
    print(summaries["versions"])
    for prior, fit in fits.items():
        assert summaries[prior]["rows"] == [f"beta[{name}]" for name in NAMES]
        np.testing.assert_allclose(
            summaries[prior]["mean"], fit.coefficients, rtol=1e-9, atol=1e-12
        )
        print(f"ArviZ's summary of the stored {prior} fit has vsusp's names and means.")

    with xr.open_datatree(directory / "pymc.nc", engine="h5netcdf") as trace:
        pymc_fit = vsusp.from_draws(trace, X=X, y=y)
    assert pymc_fit.metadata["completed"] == []
    for rule in ("s2m", "savs"):
        selected = pymc_fit.select(rule).selected_names
        print(f"{rule} on PyMC's draws selects {', '.join(selected)}.")
        assert list(selected) == NAMES[:3]
    max_difference = np.abs(pymc_fit.coefficients - fits["horseshoe"].coefficients).max()
    print(f"The two horseshoes' posterior means differ by at most {max_difference:.3f}.")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--peer"]:
        run_peer(Path(sys.argv[2]))
    else:
        parser = argparse.ArgumentParser(description=__doc__)
        parser.add_argument("python", help="an interpreter with PyMC and ArviZ")
        with tempfile.TemporaryDirectory() as scratch:
            check_interoperability(parser.parse_args().python, Path(scratch))

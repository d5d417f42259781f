"""Divergent transitions in external draws give a warning."""

import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import vsusp

SHAPE = (2, 500)


def make_draws(kind, count, directory):
    """Independent draws, of which the last ``count`` are flagged as divergent."""
    beta = np.random.default_rng(0).normal(size=(*SHAPE, 2))
    flags = (np.arange(np.prod(SHAPE))[::-1] < count).reshape(SHAPE)
    if kind == "xarray":
        coordinates = {"chain": range(SHAPE[0]), "draw": range(SHAPE[1])}
        posterior = xr.Dataset({"beta": (("chain", "draw", "column"), beta)}, coordinates)
        statistics = xr.Dataset({"diverging": (("chain", "draw"), flags)}, coordinates)
        return xr.DataTree.from_dict({"posterior": posterior, "sample_stats": statistics})
    chains = [
        pd.DataFrame({"lp__": 0, "divergent__": 1 * flag, "beta.1": b[:, 0], "beta.2": b[:, 1]})
        for flag, b in zip(flags, beta, strict=True)
    ]
    if kind == "frame":
        return pd.concat(chain.assign(chain__=index) for index, chain in enumerate(chains))
    paths = [directory / f"chain-{index}.csv" for index in range(len(chains))]
    for chain, path in zip(chains, paths, strict=True):
        chain.to_csv(path, index=False)
    return paths


@pytest.mark.parametrize("kind", ["csv", "frame", "xarray"])
@pytest.mark.parametrize(("count", "converged"), [(0, True), (3, True), (1000, False)])
def test_divergences_are_reported_and_stored(kind, count, converged, tmp_path):
    X = np.random.default_rng(1).normal(size=(20, 2))
    with warnings.catch_warnings(record=True, action="always") as caught:
        fit = vsusp.from_draws(make_draws(kind, count, tmp_path), X=X)
    messages = [
        str(warning.message) for warning in caught if warning.category is vsusp.ConvergenceWarning
    ]
    expected = [f"{count:,} of 1,000 draws are divergent transitions"] if count else []
    assert [message.partition(", so")[0] for message in messages] == expected
    fit.save(tmp_path / "fit.nc")
    loaded = vsusp.load(tmp_path / "fit.nc")
    assert (loaded.metadata["divergences"], loaded.converged) == (count, converged)
    assert list(loaded.notes) == messages


def test_divergences_of_discarded_chains_are_not_counted(tmp_path):
    tree = make_draws("xarray", 500, tmp_path)
    groups = {name: tree[name].to_dataset() for name in ("posterior", "sample_stats")}
    groups["posterior"] = groups["posterior"].sel(chain=[0])
    assert vsusp.from_draws(xr.DataTree.from_dict(groups)).metadata["divergences"] == 0

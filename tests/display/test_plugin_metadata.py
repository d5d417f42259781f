"""Plugin-supplied outliers, options and citations in summaries and reports."""

import json
import math

import attrs
import numpy as np
import pytest

import vsusp
from vsusp.likelihoods import StudentT
from vsusp.priors import Horseshoe

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")


@attrs.frozen(kw_only=True)
class InfiniteOptionPrior(Horseshoe):
    limit: float = math.inf


def fit_with_prior(prior):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((40, 4))
    y = 2 * X[:, 0] + rng.standard_normal(40)
    return vsusp.fit(X, y, prior=prior, draws=50, burnin=50, n_jobs=1, random_state=0)


@attrs.frozen
class OutlierFlaggingLikelihood(StudentT):
    def discounted(self, outcome, fitted):
        return abs(outcome.y - fitted.eta) > 10 * fitted.sigma


def test_summary_lists_outliers_of_plugin_likelihood():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 2))
    y = X[:, 0] + rng.standard_normal(60) + 100 * (np.arange(60) == 4)
    fit = vsusp.fit(
        X, y, likelihood=OutlierFlaggingLikelihood(), draws=50, burnin=100, n_jobs=1, random_state=0
    )
    assert "Discounted as outliers: 1 row (5)." in fit.summary()


def test_infinite_option_serializes_as_null(tmp_path):
    fit_with_prior(InfiniteOptionPrior()).report(tmp_path / "report.html")
    (record,) = json.loads((tmp_path / "report.json").read_text())["fits"].values()
    assert record["prior"]["limit"] is None


def test_report_deduplicates_citations(tmp_path):
    fit_with_prior("horseshoe").report(tmp_path / "report.html", "kappa")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count("The horseshoe estimator for sparse signals") == 1

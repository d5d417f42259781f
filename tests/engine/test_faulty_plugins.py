"""A plugin that violates its protocol raises PluginError with its name and the sweep number."""

import attrs
import numpy as np
import pytest

import vsusp
from vsusp.priors import Horseshoe

FAULTS = {
    r"shape \(\d+,\), not": lambda values: values[1:],
    "a negative variance": lambda values: -values,
    "NaN": lambda values: values * np.nan,
}


@pytest.mark.parametrize("sampler", ["fast", "block"])
@pytest.mark.parametrize("fault", FAULTS)
def test_invalid_prior_update_raises_plugin_error(correlated_data, fault, sampler):
    class InvalidUpdatePrior(Horseshoe):
        name = "faulty"

        def update(self, state, *arguments):
            return attrs.evolve(state, local=FAULTS[fault](state.local))

    with pytest.raises(vsusp.PluginError, match=rf"'faulty'.* sweep [1-9].*`update`.*{fault}"):
        vsusp.fit(*correlated_data, prior=InvalidUpdatePrior(), sampler=sampler)


@pytest.mark.parametrize("method", ["draw_local", "log_density_local", "log_density_global"])
def test_nan_from_prior_raises_plugin_error(correlated_data, method):
    def return_nan(self, *arguments):
        result = getattr(Horseshoe, method)(self, *arguments)
        return result * np.nan if len(result) > 16 else result

    prior_class = type("Faulty", (Horseshoe,), {"name": "faulty", method: return_nan})
    with pytest.raises(vsusp.PluginError, match=rf"'faulty'.* sweep \d+.*`{method}` returned NaN"):
        vsusp.fit(*correlated_data, prior=prior_class())

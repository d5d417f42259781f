"""Time the same horseshoe in PyMC with nutpie. Compiling is not timed."""

import contextlib
import time

import job
import nutpie
from nutpie_models import build_horseshoe_model

X, y = job.read_data()
MIN_ADAPTATION_FRACTION = 0.04
"""With a smaller fraction of the run, NUTS has too few draws to adapt."""

model = build_horseshoe_model(
    X, y.T, job.settings["likelihood"], *(float(job.settings[key]) for key in ("scale", "center"))
)
compiled = nutpie.compile_pymc_model(model)


def sample(burnin, draws, chains=job.CHAINS, **options):
    options |= {"cores": 1, "seed": 1, "progress_bar": False}
    return nutpie.sample(compiled, tune=burnin, draws=draws, chains=chains, **options)


def measure_iteration_rate():
    """Time a pilot run with a timeout: the cost per iteration varies too much to fix its length."""
    start, pilot = time.perf_counter(), sample(job.BURNIN, job.DRAWS, 1, blocking=False)
    with contextlib.suppress(TimeoutError):
        pilot.wait(timeout=job.budget / 4)
        return (job.BURNIN + job.DRAWS) / (time.perf_counter() - start)
    trace = pilot.abort()
    iteration_count = trace.warmup_posterior.sizes["draw"] + trace.posterior.sizes["draw"]
    # The unfinished iteration counts, so that the rate is never understated.
    return (iteration_count + 1) / (time.perf_counter() - start)


version_info, rate = {"version": nutpie.__version__}, measure_iteration_rate()
fraction = min(1.0, job.budget * rate / (job.CHAINS * (job.BURNIN + job.DRAWS)))
if fraction < MIN_ADAPTATION_FRACTION:
    job.write_result(
        {**version_info, "speed": rate * job.DRAWS / (job.BURNIN + job.DRAWS), "bound": True}
    )
else:
    trace, seconds = job.time_sampling(sample, fraction)
    divergences = int(trace.sample_stats["diverging"].sum())
    metadata = {**version_info, "seconds": seconds, "share": fraction, "divergences": divergences}
    job.write_result(
        metadata, beta=trace.posterior["beta"].values, scale=trace.posterior["tau2"].values
    )

"""Errors under an address-space limit (RLIMIT_AS), as set by `ulimit -v` and job schedulers."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the limit.")

SCRIPT = """
import resource, threading, numpy as np, pandas, psutil, vsusp
X = np.random.default_rng(0).normal(size=(50, 2000))
vsusp.fit(X[:, :3], X[:, 0] + X[:, 4], draws=10, chains=1)
limit = psutil.Process().memory_info().vms + 300_000_000
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
for data, options in [
    (X, dict(prior="horseshoe", draws=20_000)),
    (np.broadcast_to(X[0], (50_000, 2000)), dict(split=np.arange(50_000) > 0)),
]:
    try:
        vsusp.fit(data, np.sqrt(np.arange(len(data))), n_jobs=1, **options)
    except vsusp.TooLargeError as error:
        print(error)
threading.stack_size(100_000_000)
limit = psutil.Process().memory_info().vms + 50_000_000
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
try:
    vsusp.fit(X[:, :3], X[:, 0] + X[:, 4], draws=10, chains=2, n_jobs=2)
except vsusp.TooLargeError as error:
    print(error)
"""


def test_memory_limit_error_reports_size_and_remedy():
    result = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    estimate_error, allocation_error, thread_error = result.stdout.splitlines()
    assert "needs about 0.6 GB" in estimate_error and "Keep fewer `draws`" in estimate_error
    assert (
        "763. MiB" in allocation_error
        and "is limited to" in allocation_error
        and "ulimit -v" in allocation_error
    )
    assert "can't start new thread" in thread_error and "ulimit -v" in thread_error

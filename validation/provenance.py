"""The git revision that produced a result."""

import subprocess
from pathlib import Path

from validation.result_tables import Row

ROOT = Path(__file__).parents[1]
CODE_PATHSPECS = ("vsusp", "validation", ":!validation/results")


def get_provenance(root: Path = ROOT) -> Row:
    """Return HEAD (None outside a repository), and whether the code has uncommitted changes.

    The subject identifies the commit after a rebase has changed its hash.
    """

    def run_git(*arguments: str) -> str:
        return subprocess.check_output(
            ["git", "-C", root, *arguments], encoding="utf-8", stderr=subprocess.DEVNULL
        ).strip()

    try:
        commit, subject = run_git("log", "-1", "--format=%H %s").split(" ", 1)
        modified = bool(run_git("status", "--porcelain", "--", *CODE_PATHSPECS))
    except FileNotFoundError, subprocess.CalledProcessError:
        return {"commit": None}
    return {"commit": commit, "subject": subject, "modified": modified}

"""Named checks and their runner."""

from collections.abc import Callable, Iterable

import attrs


class CheckFailure(AssertionError):
    """A plugin violates its protocol."""


@attrs.frozen
class Check:
    """One property of one plugin. Calling it raises `CheckFailure` if it does not hold."""

    name: str
    run: Callable[[], object]

    def __call__(self) -> None:
        self.run()

    def __str__(self) -> str:
        return self.name


def require(condition: object, message: str) -> None:
    """Raise `CheckFailure` unless ``condition`` is true, even under ``python -O``."""
    if not condition:
        raise CheckFailure(message)


def run_checks(subject: str, checks: Iterable[Check]) -> None:
    """Run checks in order and stop at the first failure, since later ones rely on earlier ones."""
    __tracebackhide__ = True  # pytest then points at the caller
    for check in checks:
        try:
            check()
        except CheckFailure as failure:
            raise CheckFailure(f"{subject} fails the check {check.name!r}: {failure}") from None
        except Exception as error:
            raise CheckFailure(
                f"{subject} fails the check {check.name!r}: it raised {error!r}"
            ) from error

"""The ``vsusp`` command.

`commands` and `flags` parse the arguments into a `spec`, which YAML can also supply. `checks`
validates it against its data, `running` executes it, and `findings` formats the results for
`outputs` and `console`.
"""

from vsusp.cli.commands import main

__all__ = ["main"]

"""The commented spec template that ``vsusp init`` writes."""

import os
import textwrap
from collections.abc import Sequence
from pathlib import Path

from vsusp import registry
from vsusp._utils.json_values import to_jsonable
from vsusp._utils.text import escape_control_characters
from vsusp._utils.yaml_loading import dump_yaml
from vsusp.cli.checks import read_table_and_options
from vsusp.cli.flags import get_flag_fields
from vsusp.data.columns.roles import read_response_column
from vsusp.data.options.data_options import DataOptions
from vsusp.errors import format_names, warn
from vsusp.model.model import Sampling

_TEMPLATE = """\
# Run this with `vsusp run`. Paths are relative to this file.
# To set an option, remove the "# " before it and change its default.

data:
{columns}
{source}
{data}

# With a seed, every run gives the same numbers.
seed: 1

{likelihoods}
# With auto, the likelihood follows the response.
likelihood: auto

{priors}
# Options go beside a name: {{name: horseshoe, expected_signals: 5}}. `vsusp plugins` lists them.
# The first prior and the first rule give the answer.
priors:
  - {{name: spike_slab, adaptive: true}}

{selectors}
selectors:
  - default

sampling:
{sampling}

# Predictive scores: from this many refits, with the rules applied inside each; from one fit.
# cross_validation: 5
# loo: true

# The probability that any, and that all, of some variables matter.
# groups: {{my_group: [first_variable, second_variable]}}

# Plots as files, beside those in the report.
# plots: true

output:
  folder: output
"""


def render_spec_template(
    data: Path, spec: Path, response: Sequence[str], options: DataOptions
) -> str:
    """Render a spec for the file ``data``, with paths relative to the file ``spec``."""
    table, response, options = read_table_and_options(data, response, options)
    if not response and options.formula is None:
        response = table.names[-1:]
        warn(f"The last column, {response[0]!r}, is taken as the response. Pass --response if not.")
    for name in response:
        read_response_column(table, name)  # raises if there is no such column
    source = {"file": Path(os.path.relpath(data.resolve(), spec.resolve().parent)).as_posix()}
    if response:
        source["response"] = response[0] if len(response) == 1 else list(response)  # type: ignore[assignment]
    plugin_lists = {
        f"{kind}s": _format_comment(
            f"Installed: {', '.join(registry.get_registry().list_names(kind))}."
        )
        for kind in ("likelihood", "prior", "selector")
    }
    return _TEMPLATE.format(
        columns=_format_comment(f"Columns: {format_names(table.names, 30)}.", "  "),
        source="\n".join(f"  {_format_entry(key, value)}" for key, value in source.items()),
        data=_format_options(options),
        sampling=_format_options(Sampling()),
        **plugin_lists,
    )


def _format_options(options: DataOptions | Sampling) -> str:
    """Format each field below its help text, commented out if it has its default value."""
    lines = []
    for field in get_flag_fields(type(options)):
        value = getattr(options, field.name)
        lines.append(_format_comment(field.metadata["help"], "  ", "## "))
        lines.append(
            f"  {'# ' * (value == field.default)}{_format_entry(field.name, to_jsonable(value))}"
        )
    return "\n".join(lines)


def _format_entry(key: str, value: object) -> str:
    return f"{key}: {dump_yaml([value], flow=True).strip()[1:-1]}"


def _format_comment(text: str, indent: str = "", marker: str = "# ") -> str:
    prefix = indent + marker
    return textwrap.fill(
        escape_control_characters(text), 100, initial_indent=prefix, subsequent_indent=prefix
    )

"""Regenerate the outputs of the manual's examples: python docs/write_outputs.py [PAGE ...]

A `text` block that directly follows a `python` block is replaced by what that block prints. An
image that directly follows either is replaced by the figure that the block draws.
"""

import contextlib
import io
import re
import sys
import tempfile
import textwrap
import types
import warnings
from collections.abc import Iterator
from pathlib import Path

from matplotlib import pyplot

EXAMPLE = re.compile(
    r"^```python\n(?P<code>(?s:.*?))^```\n"
    r"(\n```text\n(?P<printed>(?s:.*?))^```\n)?"
    r"(\n!\[.*\]\((?P<picture>.*)\))?",
    re.MULTILINE,
)


def render_outputs(page: Path, save_figures: bool = True) -> str:
    """Return ``page`` with regenerated outputs. Its blocks run in order, in an empty directory."""
    page = page.resolve()
    text = page.read_text(encoding="utf-8")

    def run_example(example: re.Match[str]) -> str:
        line_padding = "\n" * text.count("\n", 0, example.start("code"))
        with contextlib.redirect_stdout(io.StringIO()) as stdout, warnings.catch_warnings():
            warnings.showwarning = lambda message, category, *_: print(
                f"{category.__name__}: {message}"
            )
            exec(compile(line_padding + example["code"], str(page), "exec"), namespace)
        if save_figures and example["picture"]:
            if not pyplot.get_fignums():
                raise ValueError(f"The example before {example['picture']} draws nothing.")
            pyplot.savefig(page.parent / example["picture"], dpi=100)
        pyplot.close("all")
        if example["printed"] is None:
            return example[0]
        prefix = text[example.start() : example.start("printed")]
        return (
            prefix + _wrap_output(stdout.getvalue()) + text[example.end("printed") : example.end()]
        )

    with _create_namespace() as namespace:
        return EXAMPLE.sub(run_example, text)


def _wrap_output(output: str) -> str:
    """Wrap lines at 90 columns, except table rows, which contain consecutive spaces."""
    lines = output.splitlines()
    return "".join(f"{line if '  ' in line else textwrap.fill(line, 90)}\n" for line in lines)


@contextlib.contextmanager
def _create_namespace() -> Iterator[dict[str, object]]:
    """Yield the namespace of a registered module, so that the examples' classes can be pickled."""
    pyplot.switch_backend("agg")
    sys.modules["example"] = module = types.ModuleType("example")
    try:
        with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
            yield vars(module)
    finally:
        del sys.modules["example"]


def has_outputs(page: Path) -> bool:
    examples = EXAMPLE.finditer(page.read_text(encoding="utf-8"))
    return any(example["printed"] is not None or example["picture"] for example in examples)


if __name__ == "__main__":
    pages_with_outputs = filter(has_outputs, sorted(Path(__file__).parent.rglob("*.md")))
    for page in map(Path, sys.argv[1:] or pages_with_outputs):
        page.write_text(render_outputs(page), encoding="utf-8")
        print(f"Wrote {page}")

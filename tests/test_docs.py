"""Run each documentation page's Python examples in order, in an empty directory."""

import pkgutil
import re
from pathlib import Path

import pytest

import vsusp
from docs.write_outputs import EXAMPLE, render_outputs

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if EXAMPLE.search(page.read_text(encoding="utf-8"))
]
PUBLIC_PACKAGES = ["vsusp", *(f"vsusp.{name}" for name in dir(vsusp) if name not in vsusp.__all__)]


@pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_docs_examples_run(page):
    render_outputs(page, save_figures=False)


def test_docs_outputs_regenerated_from_preceding_example(tmp_path):
    template = "```python\n{}\n```\n\n```text\n{}```\n"
    first, second = "from matplotlib import pyplot; x = 2", "print(x + 1); pyplot.plot([x])"
    page, static_content = tmp_path / "page.md", "\n![A dot](dot.png)\n\n```text\ntyped\n```\n"
    page.write_text(template.format(first, "old\n") + template.format(second, "") + static_content)
    assert (
        render_outputs(page)
        == template.format(first, "") + template.format(second, "3\n") + static_content
    )
    assert (tmp_path / "dot.png").read_bytes().startswith(b"\x89PNG")


def test_readme_links_all_pages():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    pages = {f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md")}
    assert pages - set(re.findall(r"docs/[\w-]+\.md", readme)) == set()


@pytest.mark.parametrize("package_name", PUBLIC_PACKAGES)
def test_api_page_lists_all_public_names(package_name):
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    listed_paths = set(re.findall(r"^::: (\S+)$", page, re.MULTILINE))
    package = pkgutil.resolve_name(package_name)

    def is_listed(name):
        # An object that two public packages export is listed under only one of them.
        paths = listed_paths & {f"{exporter}.{name}" for exporter in PUBLIC_PACKAGES}
        return any(pkgutil.resolve_name(path) is getattr(package, name) for path in paths)

    assert [name for name in package.__all__ if not is_listed(name)] == []

"""Report layout in headless Chromium, at desktop and phone viewport widths."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from vsusp._utils.text import escape_control_characters

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")

WIDTHS = (1200, 360)
MEASUREMENT_SCRIPT = """
<pre id="found"></pre>
<script>
const views = [...document.querySelectorAll("iframe")];
onload = () => found.textContent = JSON.stringify(views.map(view => {
  const page = view.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const box = element => element.getBoundingClientRect();
  return {
    title: page.title,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    names: all(".findings h3 bdi").map(name => name.textContent),
    foreign: all("script, img, link, iframe, hr, [src], [onerror]").length,
    brokenLinks: all("a").filter(a => !page.querySelector(a.getAttribute("href"))).length,
    headlineBottom: box(page.querySelector(".headline")).bottom,
    bars: all(".evidence .bar i").map(bar => box(bar).width / box(bar.parentNode).width),
  };
}));
</script>
"""


@pytest.fixture(scope="module")
def layouts(fit, unsafe_names_fit, tmp_path_factory):
    directory = tmp_path_factory.mktemp("browser")
    fit.report(directory / "plain.html")
    unsafe_names_fit.report(directory / "hostile.html")
    views = [(name, width) for name in ("plain", "hostile") for width in WIDTHS]
    frames = [
        f'<iframe src="{name}.html" width="{width}" height="700"></iframe>' for name, width in views
    ]
    (directory / "frames.html").write_text("<!DOCTYPE html>" + "".join(frames) + MEASUREMENT_SCRIPT)
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    command = [
        CHROMIUM,
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--allow-file-access-from-files",
        f"--user-data-dir={directory / 'profile'}",
        *(["--no-sandbox"] if is_root else []),
        "--dump-dom",
        (directory / "frames.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=180, check=True)
    payload = re.search(r'<pre id="found">(.*?)</pre>', dom.stdout, re.S)[1]
    return dict(zip(views, json.loads(html.unescape(payload)), strict=True))


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("name", ["plain", "hostile"])
def test_page_fits_viewport_with_headline_visible(layouts, name, width):
    layout = layouts[name, width]
    assert layout["overflow"] == 0 and layout["brokenLinks"] == 0
    assert 0 < layout["headlineBottom"] < 700


@pytest.mark.parametrize("width", WIDTHS)
def test_bar_widths_match_inclusion_probabilities(layouts, fit, width):
    expected = sorted(fit.select().scores["inclusion"], reverse=True)
    assert layouts["plain", width]["bars"] == pytest.approx(expected, abs=0.01)


def test_unsafe_names_render_as_text(layouts, unsafe_names_fit):
    layout = layouts["hostile", 360]
    assert layout["foreign"] == 0 and layout["title"] == "What predicts </title><u>?"
    assert sorted(layout["names"]) == sorted(
        map(escape_control_characters, unsafe_names_fit.variable_names[:9])
    )

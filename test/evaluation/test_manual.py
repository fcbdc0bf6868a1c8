"""The manual points only to things that exist."""

import re
from pathlib import Path

import pytest

from phd_sensor_control.config import declared_settings

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    assert links
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_every_setting_that_is_named_exists():
    known = set(declared_settings(["NAME"]))
    sections = "|".join({key.split(".")[0] for key in known if "." in key})
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    named = set(re.findall(rf"`((?:{sections})\.[\w.]+)[`:]", text))
    assert len(named) > 30
    assert not named - known - {"sensors.NAME", "robot.launch.py"}


def test_the_way_through_the_code_names_real_files():
    paths = re.findall(r"`(\w+/[\w/.]*)`", (ROOT / "docs/method.md").read_text(encoding="utf-8"))
    assert len(paths) > 10
    assert not [path for path in paths if not (ROOT / "phd_sensor_control" / path).exists()]

"""The manual's links lead somewhere, and the settings that it names exist."""

import re
from pathlib import Path

import pytest

from phd_sensor_control.config import declared_settings

ROOT = Path(__file__).resolve().parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
each_page = pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@each_page
def test_named_settings_exist(page):
    declared = declared_settings()
    sections = "|".join({key.partition(".")[0] for key in declared if "." in key})
    text = re.sub(r"sensors\.\w+", "sensors.NAME", page.read_text("utf-8"))
    named = re.findall(rf"(?<=[` =\"'])(?:{sections})(?:\.NAME)?\.[a-z_]+\b(?![(.]\w*)", text)
    assert {key for key in named if not key.endswith((".py", ".md"))} <= set(declared)


def test_the_way_through_the_code_names_real_files():
    paths = re.findall(r"`(\w+/[\w/.]*)`", (ROOT / "docs/method.md").read_text("utf-8"))
    assert len(paths) > 10
    assert not [path for path in paths if not (ROOT / "phd_sensor_control" / path).exists()]

from pathlib import Path

from phd_sensor_control.cli import main


def test_the_settings_page_is_current(capsys):
    assert main(["settings"]) == 0
    page = Path(__file__).resolve().parents[2] / "docs" / "settings.md"
    assert page.read_text(encoding="utf-8") == capsys.readouterr().out, (
        "run: phd-sensor-control settings > docs/settings.md"
    )

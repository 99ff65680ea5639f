import re

import pytest
from support.needs import ROOT

from tcops.errors import UsageError
from tcops.settings import KEYS, exported, load_settings


def test_later_sources_win(tmp_path, monkeypatch):
    (tmp_path / "c.toml").write_text(
        "members = 8\n[library]\nwindow_days = 3\nlag_hours = 24\nmin_entries = 2\n"
    )
    monkeypatch.setenv("TCOPS_LIBRARY__LAG_HOURS", "48")
    monkeypatch.setenv("TCOPS_LIBRARY_MIN_ENTRIES", "4")
    monkeypatch.setenv("TCOPS_PORT", "tcp://10.0.0.1:4200")
    settings = load_settings(
        tmp_path / "c.toml", ["library.min_entries=5", "ensemble.sampler=Random"], members=6
    )
    assert (*settings.library.model_dump().values(), settings.members, settings.ensemble.sampler) == (
        3,
        48,
        5,
        6,
        "random",
    )


def test_settings_pass_whole_through_the_environment():
    settings = load_settings(
        None, ['verification.best_tracks=["a,b.dat", "c"]', "gfs.roots=", "ensemble.scale=0.25"]
    )
    with exported(settings):
        assert load_settings() == settings
    assert load_settings() != settings


def test_paths_are_fixed_when_read_for_a_flow_may_run_elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = load_settings(None, ["schedule.standby=GFS"], source="in/*.nc", storms="v")
    assert [settings.store, settings.source, str(settings.storms)] == [
        str(tmp_path / name) for name in ("tcops-store", "in/*.nc", "v")
    ]
    assert settings.schedule.standby == "gfs"


def test_an_unknown_key_is_an_error_wherever_it_comes_from(tmp_path, monkeypatch):
    (tmp_path / "c.toml").write_text("[library]\nwindow_day = 3\n")
    with pytest.raises(UsageError, match=r"did you mean library\.window_days"):
        load_settings(tmp_path / "c.toml")
    monkeypatch.setenv("TCOPS_MEMBER", "3")
    with pytest.raises(UsageError, match="TCOPS_MEMBER"):
        load_settings()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "--set", "nothing=1"], "unknown setting nothing"),
        (["run", "--set", "library.lag_hours=35"], "multiple of 6"),
        (["run", "--members", "-1"], "members"),
        (["run", "--model", "gfs"], "barotropic, fuxi, pangu"),
        (["run", "--cycle", "2026-02-08T06"], "00 and 12 UTC"),
        (["run", "--cycle", "yesterday"], "is not a time"),
        (["run", "--model", "barotropic", "--store", "gs://bucket"], "a folder or s3://"),
        (["backfill", "--start", "2026-02-08", "--end", "2026-02-01"], "no cycle"),
        (["convert", "in.csv", "--out", "out.xlsx"], "names no format"),
    ],
)
def test_wrong_usage_exits_with_2(cli, arguments, words):
    assert words in cli(*arguments, status=2)


def test_the_manual_lists_every_setting_and_no_other():
    assert re.findall(r"^\| `([a-z0-9_.]+)` \|", (ROOT / "docs/settings.md").read_text(), re.M) == KEYS

import gzip
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tcops import files
from tcops.advisories.active import active_storms
from tcops.advisories.feeds import storm_list
from tcops.advisories.read import parse_fixes, read_fixes
from tcops.atcf import storm_id
from tcops.errors import InputError
from tcops.products.places import read_places
from tcops.tracks.read import parse_tracks


def vitals(code, time, lat, lon, name="NAME"):
    place = f"{round(abs(lat) * 10):03d}{'NS'[lat < 0]} {round(abs(lon) * 10):04d}{'EW'[lon < 0]}"
    return (
        f"NHC  {code} {name:<9} {pd.Timestamp(time):%Y%m%d %H%M} {place} "
        "270 050 0985 1010 0400 33 050 -999 -999 -999 -999 D\n"
    )


def active(text, time):
    return active_storms(parse_fixes(text.encode(), "f"), datetime.fromisoformat(time), "f")


def test_real_tcvitals_lines_with_flags_and_shifted_columns():
    text = (
        "NHC  20E SIMON     20261012 1200 200N 1064W 310 015 0962 1008C0400 49 009 0074 0093 0074 0074 D\n"
        "JTWC 28W TWENTY-EI:20261012 1200 164N 1508E 020 016 1006 1010 0222 13 064 -999 -999 -999 -999 S\n"
        "NHC  05L ODD\t   20261012 1200 450N -010W -99 -99 -999 -999 -999 -9 -99 -999 -999 -999 -999 X\n"
    )
    odd, simon, unnamed = active(text, "2026-10-12T12").storms
    assert (simon.storm, simon.lat, simon.lon, simon.mslp_hpa, simon.vmax_ms) == (
        "EP202026",
        20,
        -106.4,
        962,
        49,
    )
    assert (simon.east_ms, simon.north_ms) == pytest.approx((-1.149, 0.964), abs=1e-3)
    assert (unnamed.name, odd.lon) == ("TWENTY-EI", 1.0)
    assert np.isnan([odd.east_ms, odd.mslp_hpa, odd.vmax_ms]).all()


def test_tests_duplicates_other_times_and_coinciding_invests_are_dropped():
    time = "2026-09-10T00"
    rows = [("09L", 20, -50), ("09L", 20.2, -50), ("91L", 20.5, -50.5), ("92L", 12, -30), ("85L", 30, -70)]
    text = "".join(vitals(code, time, lat, lon) for code, lat, lon in rows)
    text += (
        vitals("10L", time, 25, -80, "TEST")
        + vitals("11L", "2026-09-10T06", 15, -20)
        + vitals("08L", "2026-09-09T18", 40, -40)
    )
    assert [(s.storm, s.invest, s.lat) for s in active(text, time).storms] == [
        ("AL092026", False, 20.2),
        ("AL922026", True, 12),
    ]


@pytest.mark.parametrize(
    ("basin", "number", "time", "expected"),
    [
        ("SH", "01", "2026-11-20", "SH012027"),
        ("SH", "05", "2026-12-30", "SH052027"),
        ("SH", "05", "2027-01-02", "SH052027"),
        ("SH", "30", "2027-07-01", "SH302027"),
        ("AL", "30", "2006-01-02", "AL302005"),
        ("AL", "01", "2016-01-13", "AL012016"),
        ("WP", "01", "2018-12-31", "WP012019"),
    ],
)
def test_a_storm_keeps_its_season(basin, number, time, expected):
    assert storm_id(basin, number, datetime.fromisoformat(time)) == expected


def test_a_reused_invest_number_is_another_system():
    text = vitals("91L", "2026-06-10", 25, -90) + vitals("91L", "2026-09-09", 14, -40)
    text += vitals("91L", "2026-09-09T12", 14, -42) + vitals("09L", "2026-09-10", 14.5, -44)
    june, september, storm = (
        active(text, time).storms[0] for time in ("2026-06-10", "2026-09-09", "2026-09-10")
    )
    assert june.storm == september.storm == "AL912026"
    assert june.key != september.key == storm.key


def test_a_basin_crosser_is_one_storm_and_close_neighbours_are_two():
    text = vitals("16L", "2016-11-24T18", 11, -84.3) + vitals("16L", "2016-11-25", 10.9, -85.6)
    text += vitals("22E", "2016-11-25", 10.9, -85.6) + vitals("22E", "2016-11-25T12", 10.3, -88.4)
    assert [[s.key for s in active(text, time).storms] for time in ("2016-11-25", "2016-11-25T12")] == [
        ["AL162016"]
    ] * 2
    assert (
        len(
            active(
                vitals("10E", "2026-08-01", 20, -120) + vitals("11E", "2026-08-01", 21, -121), "2026-08-01"
            ).storms
        )
        == 2
    )


def test_invests_that_share_an_id_stay_apart():
    storms = active(
        vitals("90S", "2026-02-01", -12, 60) + vitals("90P", "2026-02-01", -14, 170), "2026-02-01"
    ).storms
    assert len({storm.storm for storm in storms}) == 2


def test_an_unreadable_position_loses_that_storm_aloud_and_no_other():
    listed = active(
        vitals("09L", "2026-09-10", 20, -50) + vitals("10L", "2026-09-10", 15, -30).replace("150N", "-99N"),
        "2026-09-10",
    )
    assert [storm.storm for storm in listed.storms] == ["AL092026"]
    assert "AL102026 lost" in listed.faults[0]


def test_a_best_track_start_is_hindsight_and_a_stale_file_is_not_a_quiet_day(small, data, tmp_path):
    listed = storm_list(small(storms=data / "best-tracks/atcf/bal092021.dat"), datetime(2021, 8, 29))
    assert ([storm.name for storm in listed.storms], listed.hindsight) == (["IDA"], True)
    assert storm_list(small(storms=data / "best-tracks/atcf/bal092021.dat"), datetime(2021, 7, 1)).hindsight
    (tmp_path / "v").write_text(vitals("09L", "2026-09-10", 20, -50))
    stale, quiet = (storm_list(small(storms=tmp_path / "v"), datetime(2026, 9, day, 12)) for day in (10, 20))
    assert (len(stale.faults), quiet.faults, quiet.storms) == (1, [], [])


def test_every_real_advisory_and_best_track_is_read(data):
    archive = read_fixes(data / "advisories")
    assert (len(archive), archive.lat.isna().sum()) == (76_071, 0)
    for path in (data / "best-tracks/atcf").iterdir():
        assert set(read_fixes(path).storm) == {path.stem[1:].upper()}
    for path in (data / "best-tracks/ibtracs").iterdir():
        assert read_fixes(path).lon.between(-180, 180, "left").all()
    assert read_fixes(next((data / "best-tracks").glob("hurdat2*"))).storm.nunique() == 1242


def test_three_formats_agree_on_one_storm(data):
    sources = [
        "atcf/bep052021.dat",
        "ibtracs/IBTrACS.2021-2024sep.v04r01.nc",
        "hurdat2-nepac-1949-2024-031725.txt.gz",
    ]
    times = pd.date_range("2021-06-26", "2021-06-30", freq="6h")
    deck, *others = (
        read_fixes(data / "best-tracks" / name).query("storm == 'EP052021'").set_index("time").loc[times]
        for name in sources
    )
    for other in others:
        columns = ["lat", "lon", "vmax_ms", "mslp_hpa", "tropical"]
        np.testing.assert_allclose(other[columns].astype(float), deck[columns].astype(float), atol=1e-3)


def test_the_agency_is_a_setting(data):
    path = data / "best-tracks/ibtracs/IBTrACS.2021-2024sep.v04r01.nc"
    usa, tokyo = (
        read_fixes(path, agency).query("storm == 'WP192021'").set_index("time").lat
        for agency in ("usa", "tokyo")
    )
    assert 0 < (usa - tokyo).abs().max() < 2


def resavings(text, separated):
    yield from (text.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252"))
    yield from (text.replace("\n", end).encode() for end in ("\r\n", "\r", "\n\n"))
    yield from (
        changed.encode()
        for changed in (text.lower(), text.upper(), "Storms, as saved\n\n" + text, text.rstrip())
    )
    if separated:
        yield from (text.replace(",", separator).encode() for separator in ";\t")
        yield (text + ",,,\n").encode()


def head(path, lines):
    return "".join(files.decode(files.read_bytes(path), "f").splitlines(True)[:lines])


def test_advisories_saved_another_way_read_the_same(data):
    samples = {
        head(data / "feb2026/storms.tcvitals", 30): False,
        head(data / "best-tracks/atcf/bal092021.dat", 40): True,
        head(next((data / "best-tracks").glob("hurdat2*")), 8): True,
        head(data / "best-tracks/ibtracs/ibtracs.ACTIVE.2025sep.v04r01.csv", 30): True,
        (
            "storm,name,time,lat,lon\n21S,Chloé,2026-02-08T00:00Z,-18.0,56.9\n"
            "21S,Chloé,2026-02-08T12:00Z,-18.1,56.2\n"
        ): True,
    }
    for text, separated in samples.items():
        clean = parse_fixes(text.encode(), "f")
        assert len(clean) > 1
        for saved in resavings(text, separated):
            pd.testing.assert_frame_equal(parse_fixes(saved, "f"), clean)


def test_tracks_and_places_saved_another_way_read_the_same(data, tmp_path):
    table = "system,storm,init,member,lead_h,lat,lon\nX,AL092026,2026-09-10T00:00:00Z,1,6,20.5,-50.25\n"
    for text in (table, head(data / "forecasts/atcf/aal192021.dat.gz", 300)):
        clean = parse_tracks(text.encode(), "f")
        for saved in resavings(text, True):
            pd.testing.assert_frame_equal(
                parse_tracks(saved, "f").assign(system=lambda t: t.system.str.upper()), clean
            )
    for saved in resavings("name,lat,lon\nSão Tomé,0.34,6.73\nNouméa,-22.27,166.44\n", True):
        (tmp_path / "p").write_bytes(saved)
        places = read_places(tmp_path / "p")
        assert (places["name"].str.lower().tolist(), places.lon.tolist()) == (
            ["são tomé", "nouméa"],
            [6.73, 166.44],
        )


@pytest.mark.parametrize(
    "text",
    [
        "Storm;Time;Latitude;Longitude\nsh212026;18.02.2026 06:00;-18,5;56,9\n",
        'ID,Date,Time,Lat (°N),Lon (°E)\nSH21,2026-02-18,06:00,"−18.5",56.9\n',
        "storm,time,lat,lon\n21S,2/18/2026 6:00 AM,18.5S,56.9E\n",
        "storm,time,lat,lon\n21S,18 Feb 2026 09:00 +0300,-18.5°,-303.1\n",
        "storm time lat lon\n21S 2026021806 -18.5 56.9\n",
    ],
)
def test_a_users_own_spellings(text):
    [fix] = parse_fixes(text.encode(), "f").itertuples()
    assert (fix.storm, fix.time, fix.lat, fix.lon) == (
        "SH212026",
        datetime(2026, 2, 18, 6),
        -18.5,
        pytest.approx(56.9),
    )


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("A,02/08/2026 00:00,10,20", "line 2.*day/month or month/day"),
        ("A,46061.5,10,20", "not a time"),
        ("A,06:00,10,20", "not a time"),
        ("A,2026-02-08,120,20", "lat '120' is beyond 90"),
        ("A,2026-02-08,ten,20", "not a number"),
        ("A,2026-02-08,10,", "lon '' is missing"),
        ("A,2026-02-08,-10S,20", "both a sign and a hemisphere"),
        ("A,2026-02-08,10,5,20,5", "do not fit its header"),
        ("A,2026-02-08,10,20\nA,2026-02-08,15,20", "line 3.*another position"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused_with_its_cause(row, words):
    with pytest.raises(InputError, match=words):
        parse_fixes(f"storm,time,lat,lon\n{row}\n".encode(), "f")


def test_input_past_the_size_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big").open("wb") as file:
        file.truncate(files.MAX_TABLE_BYTES + 1)
    with pytest.raises(InputError, match="over the limit of 1,000 MB"):
        read_fixes(tmp_path / "big")
    (tmp_path / "packed").write_bytes(gzip.compress(bytes(3_000_000)))
    with pytest.raises(InputError, match="unpacks to over the limit"):
        files.read_bytes(tmp_path / "packed", 2_000_000)


FIXES = st.lists(
    st.tuples(st.integers(1, 600) | st.integers(-600, -1), st.integers(-1799, 1799)), min_size=1, max_size=6
)


def written(points):
    """The same fixes as TCVitals, a b-deck, HURDAT2 and CSV."""
    rows = [
        (datetime(2026, 9, 1) + timedelta(hours=6 * k), y, x, "NS"[y < 0], "EW"[x < 0])
        for k, (y, x) in enumerate(points)
    ]
    return [
        "".join(vitals("09L", t, y / 10, x / 10) for t, y, x, *_ in rows),
        "".join(
            f"AL, 09, {t:%Y%m%d%H},   , BEST, 0, {abs(y)}{n}, {abs(x)}{e}, 50, 990, TS\n"
            for t, y, x, n, e in rows
        ),
        f"AL092026, IDA, {len(rows)},\n"
        + "".join(
            f"{t:%Y%m%d, %H%M},  , TS, {abs(y) / 10}{n}, {abs(x) / 10}{e}, 50, 990,\n"
            for t, y, x, n, e in rows
        ),
        "storm,time,lat,lon\n" + "".join(f"AL092026,{t},{y / 10},{x / 10 % 360}\n" for t, y, x, *_ in rows),
    ]


@given(FIXES)
def test_any_fixes_come_back_from_every_format(points):
    for text in written(points):
        fixes = parse_fixes(text.encode(), "f")
        assert set(fixes.storm) == {"AL092026"}
        np.testing.assert_allclose(fixes[["lat", "lon"]], np.array(points) / 10, atol=1e-9)


@given(FIXES, st.floats(0, 1), st.text('0123456789NSEW,;- \n"x', max_size=4), st.integers(0, 12))
def test_a_typing_slip_gives_valid_fixes_or_a_clear_error(points, where, typed, removed):
    for text in written(points):
        at = int(where * len(text))
        try:
            fixes = parse_fixes((text[:at] + typed + text[at + removed :]).encode(), "f").dropna(subset="lat")
        except InputError:
            continue
        assert (fixes.lat.abs() <= 90).all()
        assert fixes.lon.between(-180, 180).all()
        assert fixes.time.notna().all()


def test_ibtracs_rows_of_uneven_length_are_read_but_a_cut_one_is_refused(data, tmp_path):
    path = data / "best-tracks/ibtracs/ibtracs.ACTIVE.2025feb.v04r01.csv"
    lines = path.read_text().splitlines()
    uneven = ["A title", *lines[:5], "", ",,", lines[5] + ",,", lines[6].rpartition(",")[0], *lines[7:]]
    (tmp_path / "a.csv").write_text("\n".join(uneven))
    pd.testing.assert_frame_equal(read_fixes(tmp_path / "a.csv"), read_fixes(path))
    (tmp_path / "a.csv").write_text("\n".join([*lines[:5], lines[5][:80]]))
    with pytest.raises(InputError, match="do not fit its header"):
        read_fixes(tmp_path / "a.csv")
    cells = lines[9].split(",")
    cells[lines[0].split(",").index("USA_LAT")] = "north"
    (tmp_path / "a.csv").write_text("\n".join([*uneven[:10], ",".join(cells)]))
    with pytest.raises(InputError, match="line 11: usa_lat 'north'"):
        read_fixes(tmp_path / "a.csv")


def test_for_starting_tracks_the_merged_position_fills_an_agencys_gap(tmp_path):
    (tmp_path / "a.csv").write_text(
        "SID,ISO_TIME,NATURE,LAT,LON,WMO_WIND,USA_LAT,USA_LON,USA_WIND,USA_ATCF_ID\n"
        "X,2021-08-01 00:00:00,TS,10,130,30, , , , \n"
        "X,2021-08-01 06:00:00,TS,11,131,40,11.2,131.2,45,WP052021\n"
    )
    assert read_fixes(tmp_path / "a.csv").lat.tolist() == [11.2]
    filled = read_fixes(tmp_path / "a.csv", fill=True)
    assert filled[["storm", "lat"]].to_numpy().tolist() == [["WP052021", 10], ["WP052021", 11.2]]
    assert filled.vmax_ms.tolist() == pytest.approx([15.43, 23.15], abs=0.01)

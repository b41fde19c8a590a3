"""Files as historians export them and as people save them."""

import bz2
import gzip
import lzma
import zipfile
from datetime import datetime

import numpy as np
import polars as pl
import pytest
import zstandard

from histories import SAMPLES, T0, read, series
from plantwatch.errors import InputError
from plantwatch.ingest.history import HistorySettings, read_history

AB = {"a": [(0, 1.5), (1, 2.5)], "b": [(0, 6000), (1, 4)]}
WIDE = "time,a,b\n@0,1.5,6000\n@1,2.5,4\n"
LONG = "timestamp,name,value\n@0,a,1.5\n@0,b,6000\n@1,a,2.5\n@1,b,4\n"


def expected():
    frame = pl.read_csv(SAMPLES / "expected.csv")
    return {name: list(zip(range(-6, 6), frame[name], strict=True)) for name in frame.columns[1:]}


@pytest.mark.parametrize(
    "name",
    ["expected", "excel-german", "ignition-wide", "influxdb-annotated", "pi-long", "swat", "wadi", "wadi-attack"],
)
def test_each_sample_gives_the_expected_readings(name):
    history, wanted = read_history(SAMPLES / f"{name}.csv"), expected()
    if name == "pi-long":
        wanted["FIT101"][3], wanted["LIT101"][9] = (-3, None), (3, None)
    assert series(history) == wanted
    if name in ("swat", "wadi-attack"):
        assert history.labels.times[history.labels.anomalous].tolist() == [T0, T0 + 1000, T0 + 2000]
    else:
        assert history.labels is None


FORMS = {
    "wide": WIDE,
    "long": LONG,
    "windows": "\ufeff" + WIDE.replace("\n", "\r\n") + ",,\r\n\r\n",
    "old mac": WIDE.replace("\n", "\r"),
    "newest first": "time,a,b\n@1,2.5,4\n@0,1.5,6000\n",
    "time last": "b,a,Time\n6000,1.5,@0\n4,2.5,@1",
    "tabs": WIDE.replace(",", "\t"),
    "decimal commas": "sep=;\nZeit;a;b\n@0;1,5;6.000\n@1;2,5;4\n",
    "thousands": 'time,a,b\n@0,1.5,"6,000"\n@1,2.5,4\n',
    "padding": 'time , a, b\n @0, "1.5", 6000 \n @1, 2.5,\u00a04\n',
    "title and units": "Report,Line 1\nFrom,@0\n\ntime,a,b\nUTC,m3/h,bar\n@0,1.5,6000\n@1,2.5,4\n",
    "totals": WIDE + "Total,4,6004\n",
    "header again": "time,a,b\n@0,1.5,6000\ntime,a,b\n@1,2.5,4\n",
    "index and notes": ',time,a,b,Comment\n0,@0,1.5,6000,"new\nshift"\n1,@1,2.5,4,\n',
    "inches": 'time,a,b,note\n@0,1.5,6000,6" pipe\n@1,2.5,4,\n',
    "pandas' index": ",a,b\n@0,1.5,6000\n@1,2.5,4\n",
    "date and time": "Date,Time,a,b\n17.03.2026,13:00:00,1.5,6000\n17.03.2026,13:00:01,2.5,4\n",
    "a time for each sensor": "a time,a,b time,b\n@0,1.5,@0,6000\n@1,2.5,@1,4\n",
    "other headers": LONG.replace("timestamp,name,value", "DateTime,TagName,Val"),
    "padded with nul": LONG.replace(",a,1", ",a\0\0,1"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, form):
    assert series(read(tmp_path, FORMS[form])) == AB


@pytest.mark.parametrize(
    ("text", "option", "settings"),
    [
        ("start,end,a,b\n@0,@5,1.5,6000\n@1,@6,2.5,4\n", "--time-column", {"time_column": "start"}),
        ("time;a;b\n@0;1,500;6000\n@1;2,500;4\n", "--decimal", {"decimal": ","}),
        (
            LONG.replace("name,value", "loop,pv"),
            "--name-column 'loop'",
            {"name_columns": ["loop"], "value_column": "pv"},
        ),
        (LONG.replace("name", "id"), "--name-column 'id'", {"name_columns": ["id"]}),
        (
            "time,name,value,quality\n@0,a,1.5,A\n@0,b,6000,A\n@1,a,2.5,A\n@1,b,4,A\n",
            "--good-quality",
            {"good_quality": ["A"]},
        ),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(tmp_path, text, option, settings):
    with pytest.raises(InputError, match=option):
        read(tmp_path, text)
    assert series(read(tmp_path, text, **settings)) == AB


@pytest.mark.parametrize(("one", "other"), [("m1", "m2"), ("1", "2")])
@pytest.mark.parametrize("header", ["time,machine,a,b", "time,machine,name,value"])
def test_two_machines_in_one_file_are_never_mixed(tmp_path, header, one, other):
    is_long = "name" in header
    rows = [
        f"@{t},{machine},{'a' if is_long else 10 * t + n},{10 * t + n}"
        for t in (0, 1)
        for n, machine in enumerate((one, other))
    ]
    text = "\n".join([header, *rows])
    with pytest.raises(InputError, match="--name-column 'machine'"):
        read(tmp_path, text)
    found = series(read(tmp_path, text, name_columns=["machine", "name"] if is_long else ["machine"]))
    assert (found[f"{one}/a"], found[f"{other}/a"]) == ([(0, 0), (1, 10)], [(0, 1), (1, 11)])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("time,a\n", "needs a header"),
        ("@0,1,2\n@1,3,4\n", "no header"),
        (WIDE.replace("@1", "noon"), "column 'time' in row 3 has 'noon'"),
        (WIDE.replace("@1", ""), "column 'time' in row 3 has a blank"),
        (WIDE.replace("b", "a"), "2 columns are called 'a'"),
        (WIDE.replace("2.5", "2,5"), "row 3 has more cells"),
        (WIDE.replace("2.5", '"2,5"'), "column 'a' in row 3 has '2,5'"),
        (WIDE.replace("2.5", '"2.5'), "never closed"),
        (LONG.replace("@1,a", "@1,"), "column 'name' in row 4 is blank"),
        ("time,a\n@0,1.5 bar\n@1,2 bar\n", "only text such as '1.5 bar'"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_place(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"history.csv.*{cause}"):
        read(tmp_path, text)


def test_another_encoding_is_named(tmp_path):
    (tmp_path / "old.csv").write_text(f"time,Kühler\n{T0},1\n", "cp1252")
    with pytest.raises(InputError, match="--encoding"):
        read_history(tmp_path / "old.csv")
    assert read_history(tmp_path / "old.csv", HistorySettings(encoding="cp1252")).sensors == ("Kühler",)


@pytest.mark.parametrize(("suffix", "module"), {"gz": gzip, "bz2": bz2, "xz": lzma, "zst": zstandard}.items())
def test_compressed_files_are_read_and_cut_ones_refused(tmp_path, suffix, module):
    path, packed = tmp_path / f"history.csv.{suffix}", module.compress((SAMPLES / "swat.csv").read_bytes())
    path.write_bytes(packed)
    assert series(read_history(path)) == expected()
    rows = "".join(f"{T0 + 1000 * second},{second}\n" for second in range(20_000))
    path.write_bytes(module.compress(f"time,a\n{rows}".encode())[:-20])
    with pytest.raises(InputError, match="cannot be read"):
        read_history(path)


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_parquet_is_read_with_its_own_types(tmp_path, zone):
    times = pl.Series([datetime(2026, 3, 17, 14 if zone else 13, 0, second) for second in range(2)])
    frame = pl.DataFrame({"a": [1.5, np.nan], "at": times.dt.replace_time_zone(zone), "on": [True, False]})
    frame.write_parquet(tmp_path / "history.parquet")
    assert series(read_history(tmp_path / "history.parquet")) == {"a": [(0, 1.5)], "on": [(0, 1), (1, 0)]}


def test_a_workbook_is_read_without_its_title_and_other_sheets(tmp_path):
    import xlsxwriter

    frame = pl.read_csv(SAMPLES / "expected.csv", try_parse_dates=True)
    with xlsxwriter.Workbook(tmp_path / "history.xlsx") as workbook:
        workbook.add_worksheet("About").write_column(0, 0, ["Exported from", "2026-03-17", "to", "2026-03-18"])
        frame.with_columns(pl.first().dt.replace_time_zone(None)).write_excel(workbook, "Data", position="B3")
        workbook.get_worksheet_by_name("Data").write(0, 0, "Intake")
    history = read_history(tmp_path / "history.xlsx")
    assert series(history) == expected()
    assert "Left out sheet 'About': no column of times" in history.notes


@pytest.mark.parametrize("path", ["exports", "exports/*.csv", "exports.zip"])
def test_overlapping_exports_are_merged(tmp_path, path):
    frame, folder = pl.read_csv(SAMPLES / "expected.csv"), tmp_path / "exports"
    folder.mkdir()
    frame[5:].select(frame.columns[::-1]).write_csv(folder / "a.csv")
    frame[:8].unpivot(index="time", variable_name="tag").write_csv(folder / "b.csv")
    (folder / "readme.pdf").write_text("not a table")
    with zipfile.ZipFile(tmp_path / "exports.zip", "w") as archive:
        for file in folder.iterdir():
            archive.write(file, file.name)
    found = series(read_history(tmp_path / path))
    assert {name: list(dict.fromkeys(readings)) for name, readings in found.items()} == expected()


def test_a_file_for_each_tag_gives_the_tag_its_name(tmp_path):
    for name, readings in AB.items():
        rows = [f"{T0 + 1000 * second},{value},Good" for second, value in readings]
        (tmp_path / f"{name}.csv").write_text("\n".join(["time,value,status", *rows]))
    assert series(read_history(tmp_path)) == AB


def test_sensors_with_times_of_their_own_keep_them(tmp_path):
    history = read(tmp_path, "Time,a,Time,b\n@0,1,@1,6\n@2,2,@3,7\n@4,3,,\n")
    assert series(history) == {"a": [(0, 1), (2, 2), (4, 3)], "b": [(1, 6), (3, 7)]}


def test_a_common_folder_comes_back_for_a_bundle_that_has_it():
    history = read_history(SAMPLES / "ignition-wide.csv")
    assert history.as_trained({"P101"}, False).sensors[0] == "FIT101"
    assert history.as_trained({"Line1/PLC/P101", "Line2/PLC/P101"}, False).sensors[0] == "Line1/PLC/FIT101"


def test_a_long_file_gives_locations(tmp_path):
    assert read(tmp_path, "time,name,value,location\n@0,a,1,intake\n@0,b,1,\n").locations == {"a": "intake"}


def test_rows_in_any_order_come_back_in_time_order_from_a_temporary_file(tmp_path, monkeypatch):
    for limit in ("sheets._BATCH_CELLS", "spool._MEMORY_BYTES", "spool._WINDOW_CELLS"):
        monkeypatch.setattr(f"plantwatch.ingest.history.{limit}", 30)
    monkeypatch.setattr("plantwatch.ingest.history.spool._MARK_CELLS", 4)
    rows = [f"{T0 + 1000 * second},{name},{second}" for second in range(200) for name in "ab"]
    history = read(tmp_path, "\n".join(["time,name,value", *np.random.default_rng(0).permutation(rows)]))
    assert len(list(history.readings())) > 5
    assert series(history) == {name: [(second, second) for second in range(200)] for name in "ab"}

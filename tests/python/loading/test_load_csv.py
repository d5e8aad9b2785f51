"""CSV as people save it gives the clean file's values, or a message with the cause and the fix."""

import csv
import io
import math
import re
import warnings
from datetime import UTC, date, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arrayd.files import load
from arrayd.files._source import FileError, Options, Restart

pa = pytest.importorskip("pyarrow")

CLEAN = "id,pt,q\n1,31.5,-1\n2,1280.25,1\n3,0.125,1\n"
BODY = CLEAN.partition("\n")[2]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
ARRAYS = {
    "id": ("int64", [1, 2, 3]),
    "pt": ("double", [31.5, 1280.25, 0.125]),
    "q": ("int64", [-1, 1, 1]),
}


def labelled(last):
    return f"name,id,pt,q\na,1,31.5,-1\nb,2,1280.25,1\nc,3,0.125,1\n{last}"


class Result(dict):
    """Each column's type and values."""

    warnings: str


def parse(data, columns, options):
    from arrayd.files._csv import Reader

    reader = Reader(lambda: pa.BufferReader(data), Options(**options))
    places = [n for n, name in enumerate(reader.names) if not columns or name in columns]
    for _ in range(4):
        try:
            *parts, end = reader.tables(places)
        except Restart:
            continue
        for problem in reader.problems.values():
            raise problem
        for note in reader.notes:
            warnings.warn(note, stacklevel=1)
        return pa.concat_tables([part.cast(end.schema, safe=False) for part in [*parts, end]])
    raise AssertionError("the reader never settles")


@pytest.fixture(params=["one block", "many blocks"])
def read(request, monkeypatch):
    """Gives the columns of some text, or else the message."""
    if request.param == "many blocks":
        monkeypatch.setattr("arrayd.files._csv.BLOCK_BYTES", 1)
        monkeypatch.setattr("arrayd.files._csv.BLOCK_BYTES_A_COLUMN", 1)

    def read(text, columns=None, **options):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                table = parse(text if isinstance(text, bytes) else text.encode(), columns, options)
            except FileError as error:
                return str(error)
        result = Result({f.name: (str(f.type), table[f.name].to_pylist()) for f in table.schema})
        result.warnings = "\n".join(str(warning.message) for warning in caught)
        return result

    return read


def column(*cells):
    """A file in which `b` has these cells, from line 2."""
    return "a;b\n" + "".join(f"x;{cell}\n" for cell in cells)


SAME = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "quoted decimal commas": 'id,pt,q\n1,"31,5",-1\n2,"1280,25",1\n3,"0,125",1\n',
    "sep line": "\ufeffsep=;\r\n" + GERMAN,
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "empty rows at the end": CLEAN + ',,\n"","",""\n',
    "commented header": "# " + CLEAN,
    "comments": "# Muons, 1 run, 2 days\n#\n" + CLEAN,
    "spaces between": CLEAN.replace(",", "  "),
    "spaces before quotes": re.sub(r"(?<=,)[^,\n]+", r' "\g<0>"', CLEAN),
    "title": "Muons, first run\n\n" + CLEAN,
    "padded title": "Muons;;\n;;\nExported;2024-01-31;\n" + GERMAN,
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "spaces": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "some trailing separators": CLEAN.replace("-1\n", "-1,,\n"),
    "leading separators": re.sub(r"(?m)^(?=.)", ",", CLEAN),
    "thousands commas": CLEAN.replace("1280.25", '"1,280.25"'),
    "thousands points": GERMAN.replace("1280", "1.280"),
    "thousands spaces": GERMAN.replace("1280", "1\u202f280"),
    "thousands apostrophes": CLEAN.replace("1280", "1'280"),
    "signs": CLEAN.replace("-1", "\u22121").replace(",1\n", ",+1\n"),
    "exponents": CLEAN.replace("1280.25", "1.28025E+03"),
}


@pytest.mark.parametrize("form", SAME)
def test_forms_that_read_as_the_clean_file(read, form):
    result = read(SAME[form])
    assert (result, result.warnings) == (ARRAYS, "")


NAMES = {"names": ["id", "pt", "q"]}
# The text, what the message must say, and the options of its fix.
FIXABLE = {
    "utf-16": (CLEAN.replace(",", "\t").encode("utf-16"), "not UTF-8", {"encoding": "utf-16"}),
    "cp1252": (("Größe\n" + GERMAN).encode("cp1252"), "not UTF-8", {"encoding": "cp1252"}),
    "title and no header": ("Muons\n" + BODY, "line 2", {**NAMES, "skip_lines": {1}}),
    "wide title": ("a,b,c\n" + CLEAN, "line 2, column 'a': 'id'", {"header": 2}),
    "units": ("id,pt,q\nn,GeV,e\n" + BODY, "line 2, column 'id': 'n'", {"skip_lines": {2}}),
    "totals": (CLEAN + "Total,1311.875,1\n", "line 5: 'Total' marks", {"skip_lines": {5}}),
    "footer": (CLEAN + "\nSource: CMS\n", "line 6 has 1 values for 3", {"skip_lines": {6}}),
    "cut off": (CLEAN + "4,12", "line 5 has 2 values for 3", {"skip_lines": {5}}),
    "unquoted comma": (CLEAN + "4,1,5,1\n", "line 5 has 4 values for 3", {"skip_lines": {5}}),
    "open quote": (CLEAN + '4,"1,1\n', "line 5 is not valid CSV", {"skip_lines": {5}}),
}
# Likewise, where the file is read, but with a warning.
DOUBTFUL = {
    "empty row": (CLEAN.replace("-1\n", "-1\n,,\n"), "such as line 3", {"skip_lines": {3}}),
    "numbers as names": ("id,2019,2020\n" + BODY, "line 1 has numbers", {**NAMES, "header": 1}),
    "bare totals": (CLEAN + "6,1311.88,1\n", "line 5 holds the sums", {"skip_lines": {5}}),
    "zeros": (CLEAN.replace("\n2", "\n002"), "line 3, column 'id'", {"dtype": {"id": "int64"}}),
}


@pytest.mark.parametrize("form", FIXABLE | DOUBTFUL)
def test_forms_whose_message_gives_the_fix(read, form):
    text, cause, fix = (FIXABLE | DOUBTFUL)[form]
    message = read(text) if form in FIXABLE else read(text).warnings
    assert cause in message
    assert form == "empty row" or all(f"--{name.replace('_', '-')}" in message for name in fix)
    result = read(text, **fix)
    assert (result, result.warnings) == (ARRAYS, "")


@pytest.mark.parametrize(
    "value",
    ["(5)", "5-", "5%", "$5", "ca. 5", "#DIV/0!", "0x1F", "1_000", "\uff15", "1.2.3"]
    + ["12,34,567", "1.234 567", "2024-01-31", "1e999", "true", "2,5"],
)
def test_an_odd_cell_is_named_with_its_line(read, value):
    assert f"line 4, column 'b': {value!r}" in read(f"a;b\n1;0.5\n\n2;{value}\n")


def test_an_odd_cell_is_found_wherever_it_is():
    for place in (0, 1, 150_001, 299_999):
        cells = ["12345"] * 300_000
        cells[place] = "0x1F"
        with pytest.raises(FileError, match=f"line {place + 2}, column 'b': '0x1F'.*b=str"):
            parse(column(*cells).encode(), None, {})


def test_a_column_of_mixed_cells_is_text(read):
    result = read(column(1, 2, 3, "X", "Y"))
    assert result["b"] == ("string", ["1", "2", "3", "X", "Y"])
    assert "line 5, column 'b': 'X' is not a number, so the column is text" in result.warnings
    assert not read(column("Emma", 1984, "Ulysses")).warnings
    assert read(column(1, "X"), dtype={"b": "str"})["b"] == ("string", ["1", "X"])


@pytest.mark.parametrize(
    "cells",
    [
        ["192.168.100.201", "172.217.164.110"],
        ["192.168.100.201", "172.217.164.110", "10.0.0.1"],
        ["3.11.12", "3.12.10"],
        ["NA", "DE", "None", " FR "],
        ["10:30:00", "11:00:00"],
        ["12345", "01234"],
        ['5" disk', "größe"],
    ],
)
@pytest.mark.parametrize("decimal", [None, ","])
def test_text_stays_as_it_is(read, cells, decimal):
    assert read(column(*cells), decimal=decimal)["b"] == ("string", cells)


def test_text_says_nothing_of_the_decimal_mark(read):
    assert read("a,b\n192.168.100.201,1.234\n")["b"] == ("double", [1.234])
    assert read("a;b\n1.100.100.201;0,5\n2.000.000;1\n")["a"] == ("int64", [1100100201, 2000000])


@pytest.mark.parametrize(
    ("text", "mark"),
    [("a;b\n7;1.234\n", "."), ("a\tb\n7\t1,234\n", ","), ('a,b\n7,"1,234"\n', ",")],
)
def test_a_mark_before_three_digits_needs_an_option(read, text, mark):
    assert f"line 2, column 'b': '1{mark}234' is ambiguous; pass --decimal" in read(text)
    assert read(text, decimal=mark)["b"] == ("double", [1.234])
    assert read(text, decimal=".,".replace(mark, ""))["b"] == ("int64", [1234])


def test_other_values_settle_the_mark(read):
    assert read("a,b\n7,1.234\n")["b"][1] == [1.234]
    assert read("a;b\n1,234;7\n1;2,5\n")["a"][1] == [1.234, 1]
    assert "'1.234' is ambiguous" in read("a;b\n1.234;7\n1;2,5\n")
    result = read("a;b\n1.234;7\n1;1.000.000\n")
    assert result["a"] == ("int64", [1234, 1])
    assert "line 2, column 'a': '1.234' is read as a number with separators" in result.warnings
    result = read("b\n1.234\n")
    assert (result["b"][1], "line 2: '1.234' is read as a fraction" in result.warnings) == (
        [1.234],
        1,
    )


def test_one_column_is_not_taken_for_two(read):
    assert "--delimiter" in read("pt\n1,5\n2,5\n")
    assert read("pt\n1,5\n2,5\n", delimiter=";") == {"pt": ("double", [1.5, 2.5])}
    assert "line 2: 'Al 1' is read as one cell" in read("name x\nAl 1\n").warnings
    assert "may be one number or several" in read("n\n1 234\n5 678\n")
    assert read("day\n31 Jan 2024\n") == {"day": ("date32[day]", [date(2024, 1, 31)])}


DAYS = [date(2024, 1, 31), date(2024, 2, 1)]


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%-m/%-d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d %b %Y"]
    + ["%d-%b-%y", "%B %-d, %Y", "%m/%d/%y"],
)
def test_dates_in_the_usual_spellings(read, spelling):
    result = read(column(*(day.strftime(spelling) for day in DAYS[::-1]), ""))
    assert result["b"] == ("date32[day]", [*DAYS[::-1], None])
    assert ("a year from 1969 to 2068" in result.warnings) == ("%y" in spelling)


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S.%f", "%d.%m.%Y %H:%M", "%m/%d/%Y %-I:%M:%S %p"],
)
def test_times_in_the_usual_spellings(read, spelling):
    times = [datetime(2024, 1, 31, hour, 5) for hour in (0, 9, 12, 23)]
    assert read(column(*(time.strftime(spelling) for time in times)))["b"][1] == times


def test_times_take_the_finest_unit_and_one_zone(read):
    assert read(column("9999-12-31", "2024-01-31 10:00:00.5"))["b"] == (
        "timestamp[us]",
        [datetime(9999, 12, 31), datetime(2024, 1, 31, 10, 0, 0, 500_000)],
    )
    ten = datetime(2024, 1, 31, 10, tzinfo=UTC)
    zoned = ["2024-01-31T10:00:00Z", "2024-01-31 11:00:00+01:00", "2024-01-31 10:00:00 UTC"]
    assert read(column(*zoned))["b"] == ("timestamp[s, tz=UTC]", [ten] * 3)
    assert "line 3, column 'b': '2024-01-31 10:00' has no time zone" in read(
        column(zoned[0], "2024-01-31 10:00")
    )


def test_doubtful_dates_are_named(read):
    text = column("01/01/2024", "01/02/2024")
    assert "line 3, column 'b': '01/02/2024' is ambiguous; pass --dates dmy" in read(text)
    assert read(text, dates="dmy")["b"][1][1] == date(2024, 2, 1)
    assert read(text, dates="mdy")["b"][1][1] == date(2024, 1, 2)
    assert re.match("line 3.*another order.*line 2", read(column("13/01/2024", "01/13/2024")))
    for odd in ("2024-02-30", "30/02/2024", "2024-01-31 25:00", "soon"):
        assert f"line 4, column 'b': '{odd}' is not a date" in read(column(*DAYS, odd))


def test_rows_that_may_be_totals(read):
    result = read("src,dst\n0,1\n1,0\n2,1\n3,2\n")
    assert (result["src"][1], "--keep-totals" in result.warnings) == ([0, 1, 2, 3], True)
    assert "line 5: 'Total' marks" in read(labelled("Total,6,1311.875,1\n"), ["pt"])
    assert "line 5: 'Subtotal' may" in read(labelled("Subtotal,3,5,0\nd,1,1,1\n"), ["id"]).warnings
    result = read(labelled("total,6,9,9\n"), ["id"], keep_totals=True)
    assert (result["id"][1], result.warnings) == ([1, 2, 3, 6], "")


def test_empty_rows_can_be_kept(read):
    text = "a,b\n1,x\n,\n\n2,y\n,\n"
    assert re.search("line 3.*--keep-empty-rows", read(text).warnings)
    assert read(text, keep_empty_rows=True)["a"] == ("int64", [1, None, 2, None])


def test_a_blank_line_in_one_column_may_be_a_missing_value(read):
    text = 'a\n\n1\nunits\n\n2\n""\n\n'
    result = read(text, skip_lines={4})
    assert (result["a"][1], "such as line 2" in result.warnings) == ([1, 2, None], True)
    assert read(text, skip_lines={4}, fill=0) == {"a": ("int64", [0, 1, 0, 2, 0])}
    assert read("a\n1\n\n2\n\n", keep_empty_rows=True) == {"a": ("int64", [1, None, 2, None])}


def test_lines_are_counted_across_a_quoted_newline(read):
    text = 'note,x\n"one\ntwo, ""2""\n",1\n\nthree,2\n'
    assert read(text) == {"note": ("string", ['one\ntwo, "2"\n', "three"]), "x": ("int64", [1, 2])}
    assert "line 7, column 'x': '?'" in read(text + "four,?\n")


def test_a_stray_quote_does_not_move_the_end_of_a_row(read, monkeypatch):
    for size in range(1, 30):
        monkeypatch.setattr("arrayd.files._csv.BLOCK_BYTES", size)
        result = read('a,b\n5" disk,"one\ntwo,three"\nfour,"5"" disk"\n')
        assert result["b"] == ("string", ["one\ntwo,three", '5" disk'])


def test_large_integers_are_exact_or_refused(read):
    odd = 2**53 + 1
    assert read(f"a,b\n{odd},{2**64 - 1}\n{-(2**63)},0\n") == {
        "a": ("int64", [odd, -(2**63)]),
        "b": ("uint64", [2**64 - 1, 0]),
    }
    for text in (f"a,b\n{odd},1\n0.5,1\n", f"a,b\n{2**64 - 1},1\n-1,1\n", f"a,b\n{2**64 + 1},1\n"):
        assert re.search(r"line 2, column 'a': '\d+' would be rounded.*a=float64", read(text))
        assert read(text, dtype={"a": "float64"})["a"][0] == "double"
    assert read(f"a,b\n{odd},1\n,1\n")["a"] == ("int64", [odd, None])
    assert "would be rounded" in read(f"a,b\n{odd},1\n,1\n", fill=math.nan)
    assert "would be rounded" in read(f"a,b\n{odd}.0,1\n")
    assert read(f"a,b\n{odd}.0,1\n", dtype={"a": "int64"})["a"][1] == [odd]
    assert read(f"a,b\n{2**60},1\n0.5,1\n")["a"] == ("double", [2**60, 0.5])


def test_fill_dtype_and_bools(read):
    text = "a,b,c\n1,TRUE,12.0\nNA,false,-0\n"
    assert read(text, fill=-1, dtype={"c": "uint8"}) == {
        "a": ("int64", [1, -1]),
        "b": ("bool", [True, False]),
        "c": ("uint8", [12, 0]),
    }
    kind, (one, missing) = read(text, fill=math.nan)["a"]
    assert (kind, one, math.isnan(missing)) == ("double", 1, True)
    assert "cannot hold --fill nan" in read(text, fill=math.nan, dtype={"a": "int32"})
    assert "line 3, column 'b': '1280' does not fit" in read(column(1, 1280), dtype={"b": "int8"})
    assert "'1e60' does not fit float32" in read("a,b\n1e60,1\n", dtype={"a": "float32"})
    assert "'1e5' does not fit float16" in read("a,b\n1e5,1\n", dtype={"a": "float16"})
    assert "'z', which is not a column" in read(CLEAN, dtype={"z": "int8"})


def test_load_gives_plain_arrays_of_the_dtypes_asked_for(connection, tmp_path):
    (path := tmp_path / "t.csv").write_text("a;b;c\n0,5;257;1\nNA;NA;2\n")
    load(connection, path, "/t", dtype={"a": "float16", "b": "bfloat16"}, fill=2)
    arrays = [np.asarray(connection.open("/t")[name]) for name in "abc"]
    assert [(x.dtype.name, x.tolist()) for x in arrays] == [
        ("float16", [0.5, 2]),
        ("bfloat16", [256, 2]),
        ("int64", [1, 2]),
    ]


def test_files_without_rows(read):
    assert read("a,b\n") == {"a": ("double", []), "b": ("double", [])}
    assert "no rows" in read("\n \n")


def test_a_row_without_end_is_refused():
    for end in ("2" * (20 << 20), '"' + "2\n" * (10 << 20)):
        with pytest.raises(FileError, match="line 302 is over 8 MiB"):
            parse(("a\n" + "1\n" * 300 + end).encode(), None, {})


def test_a_guess_from_the_first_rows_is_not_final():
    table = parse(("a;b;c\n" + "1;;7\n" * 500_000 + "0,5;x;007\n").encode(), ["a", "b"], {})
    assert table[-2:].to_pydict() == {"a": [1, 0.5], "b": [None, "x"]}


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({}, ["f0", "f1"]),
        ({"header": "pt eta"}, ["pt", "eta"]),
        ({"header": "pt,eta"}, ["pt", "eta"]),
        ({"header": "Muons of one run\npt,eta", "delimiter": ","}, ["pt", "eta"]),
        ({"header": "Muons of one run"}, ["f0", "f1"]),
    ],
)
def test_what_numpy_saves(read, options, names):
    values = np.array([[31.5, -1e300], [1 / 3, np.inf]])
    np.savetxt(file := io.BytesIO(), values, **options)
    result = read(file.getvalue())
    assert result == {name: ("double", x) for name, x in zip(names, values.T.tolist(), strict=True)}
    assert not result.warnings


def test_what_pandas_and_polars_save(read):
    result = read(",0,1\n0,5,a\n1,6,\n")
    assert result == {"f0": ("int64", [0, 1]), "0": ("int64", [5, 6]), "1": ("string", ["a", None])}
    assert list(read("c,2019,2020\na,1,3\n")) == ["c", "2019", "2020"]
    assert "line 1 is read as data" in read("0\n15\n").warnings
    assert read("1.0e+00 2.0e+00\n") == {"f0": ("double", [1]), "f1": ("double", [2])}
    assert list(read("0,1\n0.5,1.5\n")) == ["0", "1"]
    assert read("\ufeff0,1\n1,2\n") == {"f0": ("int64", [0, 1]), "f1": ("int64", [1, 2])}
    for end in ("", " \n"):  # by either parser
        assert read(f'a,b\n1,""\n2,\n3,"x,"",y"\n{end}')["b"] == ("string", ["", None, 'x,",y'])


def test_a_mark_that_is_part_of_a_cell_starts_no_comment(read):
    assert list(read("#,name\n1,a\n")) == ["#", "name"]
    result = read("#ff0000,1\n#00ff00,2\n")
    assert (result["f1"][1], "line 1 is read as data" in result.warnings) == ([1, 2], True)


@given(
    rows=st.lists(
        st.tuples(
            st.integers(-(2**63), 2**63 - 1),
            st.floats(allow_nan=False),
            st.text('ab ,;\t"\n\r#ß').map("x{}".format),
        ),
        min_size=1,
        max_size=5,
    ),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,"]),
)
def test_values_come_back_exactly_or_the_doubt_is_said(read, rows, marks):
    writer = csv.writer(file := io.StringIO(), delimiter=marks[0])
    writer.writerows((n, str(x).replace(".", marks[1]), s) for n, x, s in ["nxs", *rows])
    result = read(file.getvalue())
    if isinstance(result, str):
        assert "is ambiguous" in result
    else:
        assert list(zip(*(values for _, values in result.values()), strict=True)) == rows

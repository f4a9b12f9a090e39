"""Tables as people save them give the same numbers, or a message that names the row."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from simulator.errors import InputError
from simulator.readers.table_files import read_table

CLEAN = "agent,lambda,eta\n1,0.25,1234.5\n2,1.125,-3\n"


def read(data, **options):
    data = data.encode() if isinstance(data, str) else data
    return read_table(data, "t.csv", lambda name: name in ("agent", "lambda", "eta"), **options)


def check(table):
    assert table.labels(table.find("agent"))[1] == [1, 2]
    assert table.numbers(table.find("lambda")).tolist() == [0.25, 1.125]
    assert table.numbers(table.find("eta")).tolist() == [1234.5, -3]


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", " | ").upper(),
        ("Übersicht: lambda by agent\n\n" + CLEAN + "\n,,\n").encode("cp1252"),
        "sep=;\nagent;lambda;eta\n1;0,25;1.234,5\n2;1,125;−3\n",
        'agent,lambda,eta\n1,"0,25","1234,5"\n2,"1,125",-3',
        'agent, lambda, eta\n1.0, 25%, "1,234.5"\n2.0, 1.125, -3\n',
        "agent,lambda,eta\n1,0.25,1234.5,\n# a remark\nagent,lambda,eta\n2,1.125,-3,,\n",
    ],
)
def test_text_variants_give_the_same_values(data):
    check(read(data))


@pytest.mark.parametrize("method", ["to_excel", "to_stata", "to_parquet", "to_feather"])
def test_binary_formats_give_the_same_values(method):
    file = io.BytesIO()
    options = {"to_excel": {"startrow": 3, "startcol": 1}}.get(method, {})
    getattr(pd.read_csv(io.StringIO(CLEAN)), method)(file, **options)
    check(read(file.getvalue()))


def test_a_feather_file_with_damaged_offsets_is_refused():
    file = io.BytesIO()
    frame = pd.DataFrame({"agent": pd.array(["a" * 77, "b", "c"], "string[pyarrow]")})
    frame.to_feather(file, compression="uncompressed")
    offsets = np.array([77, 78], "<i8").tobytes()
    assert file.getvalue().count(offsets) == 1
    with pytest.raises(InputError, match="cannot be read"):
        read(file.getvalue().replace(offsets, np.array([2**40, 78], "<i8").tobytes()))


def test_no_digit_is_lost():
    values = np.random.default_rng(1).normal(size=500)
    table = read("lambda\n" + "\n".join(map(repr, values.tolist())))
    assert np.array_equal(table.numbers("lambda"), values)


def test_one_column_keeps_its_decimal_commas():
    assert read("lambda\n0,5\n1,25\n").numbers("lambda").tolist() == [0.5, 1.25]


def test_decimal_commas_elsewhere_settle_a_point_between_tabs():
    assert read("lambda\teta\n0,5\t1.200\n1\t950\n").numbers("eta").tolist() == [1200, 950]
    assert read("lambda\teta\n1\t1.200\n1\t950\n").numbers("eta").tolist() == [1.2, 950]


def test_an_accent_is_one_label_however_it_is_encoded():
    assert read("agent\nJos\u00e9\nJose\u0301\n").labels("agent")[1] == ["Jos\u00e9"]


@pytest.mark.parametrize(
    ("data", "line", "words"),
    [
        ("Title\n\nagent,lambda\n1,0.5\n\n2,high\n", 6, "'high' is not a finite number"),
        ("agent,lambda\n1,0.5\n2\n3,1\n", 3, "blank"),
        ("agent,lambda\n1,0.5\n2,0,5\n", 3, "3 cells"),
        ("agent;lambda\n1;950\n2;1.200\n", 3, "could mean 1200 or 1.200"),
        ("agent,lambda\n1,inf\n", 2, "not a finite number"),
        ("1,2\n3,4\n", None, "no row names a column"),
        ("", None, "empty"),
        (b"PK\x03\x04broken", None, "cannot be read"),
    ],
)
def test_errors_name_the_row_and_cause(data, line, words):
    with pytest.raises(InputError, match=words) as caught:
        read(data).numbers("lambda")
    assert (caught.value.file, caught.value.line) == ("t.csv", line)


@pytest.mark.filterwarnings("error")
def test_a_workbook_keeps_whole_numbers_and_every_digit_and_passes_over_other_sheets():
    book, file = openpyxl.Workbook(), io.BytesIO()  # its first sheet stays empty
    book.create_chartsheet("chart").add_chart(openpyxl.chart.BarChart())
    sheet = book.create_sheet("data")
    for row in (["A merged title"], ["agent", "lambda"], [7, 0.1234567890123456], [], ["07", 2]):
        sheet.append(row)
    sheet.merge_cells("A1:B1")
    book.save(file)
    table = read(file.getvalue())
    assert table.texts("agent")[1] == ["07", "7"]
    assert table.numbers("lambda").tolist() == [0.1234567890123456, 2]
    assert list(table.frame.index) == [3, 5]


def test_a_workbook_with_two_tables_needs_the_sheet():
    file = io.BytesIO()
    with pd.ExcelWriter(file) as book:
        pd.DataFrame({"about": ["text"]}).to_excel(book, sheet_name="notes")
        for name, value in (("pilot", 1), ("main", 2)):
            pd.DataFrame({"lambda": [value]}).to_excel(book, sheet_name=name, startrow=2)
    with pytest.raises(InputError, match="pilot, main"):
        read(file.getvalue())
    table = read(file.getvalue(), sheet="main")
    assert (table.numbers("lambda").tolist(), list(table.frame.index)) == ([2], [4])

"""A user's CSV file parses like its canonical form, or gives an error with the location and the cause."""

import csv
import datetime
import io
import math
import random

import pytest

from windthrow.job.data import MAX_FULLY_CHECKED_BYTES
from windthrow.node.trainers import csv_file, encoding
from windthrow.node.trainers.table import DataError

CANONICAL_CSV = "size,city,label\n1.5,Köln,yes\n20,Oslo,no\n3,Köln,no\n"
SCENARIO = "workload: {trainer: xgboost_ray, data: {path: rows.csv}}"


@pytest.fixture
def read_csv(tmp_path):
    """A function that returns the feature, label and query columns, with None for a missing value."""

    def read_columns(text, **options):
        data = {"label": "label", "group": None, "categories": [], "task": "binary"} | options
        (tmp_path / "rows.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        features, label, group = encoding.encode_columns(
            csv_file.read_columns(str(tmp_path / "rows.csv"), data["label"]), data
        )
        columns = [*features, label, *filter(None, [group])]
        return [[None if math.isnan(value) else value for value in column] for column in columns]

    return read_columns


def make_feature_csv(cells, separator=","):
    return f"x{separator}label\n" + "".join(f'"{cell}"{separator}{row % 2}\n' for row, cell in enumerate(cells))


def make_label_csv(cells):
    return "x,label\n" + "".join(f'{row},"{cell}"\n' for row, cell in enumerate(cells))


CSV_VARIANTS = {
    "clean": CANONICAL_CSV,
    "a comma after each row": CANONICAL_CSV.replace("\n", ",\n").replace("label,", "label"),
    "a comma after one row": CANONICAL_CSV.replace("yes", "yes,"),
    "a comma after the header": CANONICAL_CSV.replace("label", "label,"),
    "commas after every line": CANONICAL_CSV.replace("\n", ",,\n"),
    "Windows": "\ufeff" + CANONICAL_CSV.replace("\n", "\r\n"),
    "old Mac": CANONICAL_CSV.replace("\n", "\r"),
    "semicolons and decimal commas": CANONICAL_CSV.replace(",", ";").replace(".", ","),
    "tabs": CANONICAL_CSV.replace(",", "\t"),
    "spaces": CANONICAL_CSV.replace(",", " , "),
    "capitals": CANONICAL_CSV.upper(),
    "one answer in capitals": CANONICAL_CSV.replace("no", "No", 1),
    "one accent apart": CANONICAL_CSV.replace("ö", "o\u0308", 1),
    "blank rows": "\n" + CANONICAL_CSV.replace("\n", "\n\n , ,\n  \n"),
    "a title": "Sales by label,,\nExported,2024-01-31\n\n" + CANONICAL_CSV,
    "Excel's separator line": "sep=;\n" + CANONICAL_CSV.replace(",", ";"),
}


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variants_parse_like_canonical_form(read_csv, variant):
    assert read_csv(CSV_VARIANTS[variant]) == [[1.5, 20, 3], [0, 1, 0], [1, 0, 0]]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["10", "#DIV/0!", "9", " N/A", "", "-", "None"], [10, None, 9, None, None, None, None]),
        (["1,234.5", "999", "12,34,567"], [1234.5, 999, 1234567]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234", "2,5"], [1234, 2.5]),
        (["1\u202f234,5", "\u22122", "1,5E3"], [1234.5, -2, 1500]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["10%", "0", "9 %"], [10, 0, 9]),
        (["10kg", "9kg"], [10, 9]),
        (["TRUE", "false", "True", "NA"], [1, 0, 1, None]),
        (["None", "Low", "", "#N/A", "NA"], [2, 0, None, None, 1]),
        (["2024_1", "202_41"], [0, 1]),
        (["4WD", "B2", "A1", "7"], [0, 3, 2, 1]),
        (["31/01/2024", "NA", "01/02/2024"], [0, None, 1]),
        (["2024-01-31T09:00:00Z", "null", "2023-12-02T10:00:00Z"], [1, None, 0]),
        (["2024-10-1", "2024-9-30"], [1, 0]),
        (["31/01/2024", "", "01/02/2024", "2/12/2023"], [1, None, 2, 0]),
        (["1/31/2024 1:00 PM", "1/31/2024 9:00 AM"], [1, 0]),
        (["", ""], [None, None]),
    ],
    ids=str,
)
def test_feature_formats_are_parsed(read_csv, cells, expected):
    assert read_csv(make_feature_csv(cells))[0] == expected


def test_decimal_mark_is_inferred_from_another_column(read_csv):
    assert read_csv('a,b,label\n"1,234",0.5,0\n5,1,1\n')[0] == [1234, 5]
    assert read_csv("a;b;label\n1,234;0,5;0\n5;1;1\n")[0] == [1.234, 5]
    assert read_csv("a;b;label\n1.234;0,5;0\n5;1;1\n")[0] == [1234, 5]


@pytest.mark.parametrize("name", ["None", "NA", "null", "N/A", "nan", "NULL", "-"])
def test_class_name_may_equal_missing_value_marker(read_csv, name):
    assert read_csv(make_label_csv([name, "some", name]))[-1] == [0, 1, 0]


def test_numeric_classes_keep_numeric_order(read_csv):
    assert read_csv(make_label_csv(["10", "9", "9.0", "-1"]), task="multiclass")[-1] == [2, 1, 1, 0]


def test_large_query_ids_stay_distinct(read_csv):
    text = f"x,q,label\n1,{2**60},0\n2,{2**60 + 1},1\n3,9,2\n"
    assert read_csv(text, group="Q", task="ranking") == [[1, 2, 3], [0, 1, 2], [1, 2, 0]]


def test_listed_column_is_always_categorical(read_csv):
    assert read_csv(make_feature_csv(["0", "1", "2", "3+"]), categories=["x"])[0] == [0, 1, 2, 3]
    assert read_csv(make_label_csv(["1", "None", "a", "A"]), categories=["label"], task="multiclass")[-1] == [
        0,
        2,
        3,
        1,
    ]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (make_feature_csv(["1", "about 2", "3"]), {}, "line 3, column 'x': 'about 2' is text among numbers"),
        (make_feature_csv(["1", "2", *["unknown"] * 9]), {}, "line 4, column 'x': 'unknown' is text among numbers"),
        (make_feature_csv(["5", "1,234"]), {}, "line 3, column 'x': '1,234' may be 1.234 or 1234"),
        (make_feature_csv(["5", "1.234"], ";"), {}, "line 3, column 'x': '1.234' may be 1.234 or 1234"),
        (make_feature_csv(["1.5", "2,5"]), {}, "line 3, column 'x': '2,5' has another decimal mark than '1.5'"),
        (make_feature_csv(["1 kg", "300 g"]), {}, "line 3, column 'x': '300 g' has another unit than '1 kg'"),
        (make_feature_csv(["1kg", "300g"]), {}, "line 3, column 'x': '300g' has another unit than '1kg'"),
        (
            make_feature_csv(["31/01/2024", "2024-02-01"]),
            {},
            "line 3, column 'x': '2024-02-01' is not a date in a known",
        ),
        (make_feature_csv(["31 Jan 2024", "soon", "1 Feb 2024"]), {}, "line 3, column 'x': 'soon' is not a date"),
        (make_feature_csv(["31 März 2024", "1 Mai 2024"]), {}, "line 2, column 'x': '31 März 2024' is not a date"),
        (make_feature_csv(["500", "2 million"]), {}, "line 3, column 'x': '2 million' has another unit than '500'"),
        (make_feature_csv(["1", "-inf"]), {}, "line 3, column 'x': '-inf' is too large"),
        (make_feature_csv(["1", "1e39"]), {}, "line 3, column 'x': '1e39' is too large"),
        (make_feature_csv(["01/02/2024", "02/01/2024"]), {}, "line 2, column 'x': '01/02/2024' may have its day or"),
        (make_label_csv(["0", "1", "NA"]), {}, "line 4, column 'label': 'NA' gives no label"),
        (make_label_csv(["a", "", "b"]), {}, "line 3, column 'label': the cell gives no label"),
        (make_label_csv(["a", "#REF!", "b"]), {}, "line 3, column 'label': '#REF!' gives no label"),
        (
            make_label_csv(["1.5", "#DIV/0!"]),
            {"task": "regression"},
            "line 3, column 'label': '#DIV/0!' gives no label",
        ),
        (make_label_csv(["1", "a", "b"]), {"task": "regression"}, "line 3, column 'label': 'a' is a category"),
        (
            make_label_csv(["Cat", "dog", "cat"]),
            {"task": "multiclass"},
            "line 4, column 'label': 'cat' differs from 'Cat'",
        ),
        (make_label_csv(["yes", "no", "NA"]), {}, "3 values, which does not suit binary: 'NA', 'no', 'yes'"),
        ("x,q,label\n1,,0\n", {"group": "q", "task": "ranking"}, "line 2, column 'q': the cell names no query"),
        ('Title\n\nx,y,label\n1,"a\nb",0\n\n2,c,\n', {}, "line 7, column 'label'"),
        ("x,label\n1,0\n1,234,1\n", {}, "names 2 columns, and line 3 has 3; put quotes around"),
        ("x,label,\n1,0,\n1,234,1,\n", {}, "names 2 columns, and line 3 has 4"),
        ("label,x,y\n0,1,\n1,1,234,\n", {}, "names 3 columns, and line 3 has 4"),
        ("x,y,label\n1,2,0\n1,1\n", {}, "names 3 columns, and line 3 has 2"),
        ('label,x\n0,a\n1,"b\n0,c\n', {}, "line 3: a quoted value does not end"),
        ("label,x,label\n0,1,0\n", {}, "columns 1 and 3 are both named 'label'"),
        (",text,kind\n0,hi,spam\n1,ho,ham\n", {"label": "spam"}, "no column 'spam'; the columns are text, kind"),
        ("x label\n1 0\n", {}, "no header with commas, semicolons or tabs"),
        ("x,label\n", {}, "no rows below the header"),
        ("\n", {}, "the file is empty"),
        (CANONICAL_CSV.encode("cp1252"), {}, "not UTF-8"),
        (CANONICAL_CSV.encode("utf-16"), {}, "not UTF-8"),
        (make_label_csv("ab").encode("utf-16-le"), {}, "not UTF-8"),
    ],
    ids=lambda value: value[-40:] if isinstance(value, str) else "",
)
def test_ambiguous_or_invalid_input_is_reported(read_csv, text, options, expected):
    with pytest.raises(DataError) as excinfo:
        read_csv(text, **options)
    assert expected in str(excinfo.value)


@pytest.mark.parametrize("seed", range(40))
def test_random_csv_dialect_gives_same_values(read_csv, monkeypatch, seed):
    monkeypatch.setattr(csv_file, "_BATCH_CELLS", 1)
    rng = random.Random(seed)
    decimal_mark, group_mark = rng.choice([(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", "\xa0")])
    labels = sorted(["NA", "None", 'a "b"', "c,d;e", "f\ng", "null"])
    rows = range(rng.randint(len(labels), 90))
    amounts = [rng.randint(-(10**8), 10**8) / 100 if row == 0 or rng.random() < 0.8 else None for row in rows]
    counts = [rng.randint(0, 10 ** rng.randint(1, 7)) for _ in rows]
    classes = [row % len(labels) for row in rows]

    def format_number(number, format_spec):
        if number is None:
            return rng.choice(["", "NA", "#DIV/0!", "NaN"])
        return format(number, format_spec).translate(str.maketrans({",": group_mark, ".": decimal_mark}))

    stream, padding = io.StringIO(), [""] * rng.randint(0, 2)
    quoting, terminator = rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]), rng.choice(["\n", "\r\n"])
    writer = csv.writer(stream, delimiter=rng.choice(",;\t|"), quoting=quoting, lineterminator=terminator)
    writer.writerow(["amount", "count", rng.choice(["label", " Label "]), *padding[: rng.randint(0, 2)]])
    for amount, count, code in zip(amounts, counts, classes, strict=True):
        writer.writerow([format_number(amount, ",.2f"), format_number(count, ","), labels[code], *padding])
        writer.writerows([[""] * rng.randint(0, 4)] * rng.randint(0, 1))
    assert read_csv(stream.getvalue(), task="multiclass") == [amounts, counts, classes]


@pytest.mark.parametrize("date_format", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"])
def test_date_codes_are_chronological(read_csv, date_format):
    offsets = random.Random(date_format).choices(range(2000), k=100)
    cells = [format(datetime.date(2020, 1, 1) + datetime.timedelta(offset), date_format) for offset in offsets]
    expected = [sorted(set(offsets)).index(offset) for offset in offsets]
    assert read_csv(make_feature_csv([*cells, "NA"]))[0] == [*expected, None]


def test_invalid_cell_fails_at_load_and_fixed_file_is_reread(load_scenario, get_error, tmp_path):
    (tmp_path / "rows.csv").write_text(make_feature_csv(["1", "2", "three"]))
    assert "rows.csv: line 4, column 'x': 'three' is text among numbers" in get_error(SCENARIO)
    assert load_scenario(SCENARIO.replace("}}", ", categories: x}}"))
    assert "unknown column 'xx'; did you mean 'x'?" in get_error(SCENARIO.replace("}}", ", categories: xx}}"))
    (tmp_path / "rows.csv").write_text(make_feature_csv(["1", "2", "3"]))
    assert load_scenario(SCENARIO)


def test_large_file_is_accepted_if_later_rows_resolve_ambiguity(load_scenario, get_error, tmp_path):
    text = make_feature_csv([*["1,234"] * (MAX_FULLY_CHECKED_BYTES // 10), "1,234.5"])
    (tmp_path / "rows.csv").write_text(text)
    assert load_scenario(SCENARIO)
    (tmp_path / "rows.csv").write_text(text.replace('"', "", 2))
    assert "line 2 has 3" in get_error(SCENARIO)

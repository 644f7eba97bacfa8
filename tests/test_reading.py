"""Files as people save them give the clean file's scores, or a message that names the cause."""

import gzip
import io
import json
import re
import zipfile

import numpy as np
import polars as pl
import pytest
from samples import flows, quick, two_folds

from oddrow import Detector, InputError, OddrowWarning, read_table
from oddrow.cli.main import main
from oddrow.tables import limits

TABLE = flows(300).drop("label")
CLEAN = TABLE.write_csv()
HEADER, *LINES = CLEAN.splitlines(keepends=True)
quietly = pytest.mark.filterwarnings("ignore::oddrow.OddrowWarning")


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def grouped(separator):
    return TABLE.with_columns(pl.Series("bytes", [f"{size:,}".replace(",", separator) for size in TABLE["bytes"]]))


def zeek():
    rows = TABLE.with_columns(pl.col("secure").cast(pl.String).str.head(1).str.to_uppercase())
    fields = "\t".join(["#fields", *TABLE.columns])
    lines = rows.write_csv(separator="\t", include_header=False, null_value="-")
    return f"#separator \\x09\n{fields}\n#types\tstring\n{lines}#close\t2024\n"


def arff():
    attributes = "".join(f"@attribute '{name}' string\n" for name in TABLE.columns)
    return f"% a comment\n@relation flows\n{attributes}@data\n{TABLE.write_csv(include_header=False, null_value='?')}"


VARIATIONS = {
    "crlf and bom": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "no final line end": CLEAN.rstrip(),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "tabs": TABLE.write_csv(separator="\t"),
    "all quoted": TABLE.write_csv(quote_style="always"),
    "semicolons and decimal commas": TABLE.write_csv(separator=";", decimal_comma=True),
    "thousands": grouped(",").write_csv(),
    "european thousands": grouped(".").write_csv(separator=";", decimal_comma=True),
    "title rows": "Connections\nExported on Monday,,,,,\n\n" + CLEAN,
    "blank rows": HEADER + "\n" + "".join(LINES[:9]) + "\n\n" + "".join(LINES[9:]) + ",,,,,\n",
    "padded upper-case header": HEADER.upper().replace(",", " , ") + "".join(LINES),
    "padded cells": CLEAN.replace(",", ", "),
    "joined files": HEADER + "".join(LINES[:100]) + HEADER + "".join(LINES[100:]),
    "units": HEADER + ",,count,B,s,\n" + "".join(LINES),
    "dashes for units": HEADER + ",,-,-,-,\n" + "".join(LINES),
    "totals": CLEAN + f"Total,,{TABLE['packets'].sum()},{TABLE['bytes'].sum()},,\n",
    "json with a comment": "// exported\n" + TABLE.write_ndjson(),
    "n/a": TABLE.write_csv(null_value="N/A"),
    "yes and no": CLEAN.replace("true", "Yes").replace("false", "No"),
    "ones and zeros": CLEAN.replace("true", "1").replace("false", "0"),
    "currency": TABLE.with_columns(pl.format("${}", "bytes").alias("bytes")).write_csv(),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip of two parts": zipped(a=HEADER + "".join(LINES[:50]), b=HEADER + "".join(LINES[50:])),
    "parquet": written(TABLE.write_parquet),
    "excel": written(TABLE.write_excel),
    "json lines": TABLE.write_ndjson(),
    "json with absent keys": "".join(
        json.dumps({k: v for k, v in row.items() if v is not None}) + "\n" for row in TABLE.to_dicts()
    ),
    "json array": TABLE.write_json(),
    "zeek": zeek(),
    "arff": arff(),
}


def save(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """A folder with the clean file and its model, and the scores that Python gives."""
    folder = tmp_path_factory.mktemp("clean")
    with two_folds():
        assert main(["fit", str(save(folder / "table", CLEAN)), "-o", str(folder / "model")]) == 0
        return folder, quick(Detector).fit(TABLE).anomaly_score(TABLE)


@pytest.mark.usefixtures("few_folds")
@pytest.mark.parametrize("name", VARIATIONS)
def test_a_variation_scores_as_the_clean_file_on_either_side(name, clean, oddrow, tmp_path):
    folder, expected = clean
    oddrow("fit", save(tmp_path / "varied", VARIATIONS[name]), "-o", "model")
    for model, scored in ((folder / "model", "varied"), ("model", folder / "table")):
        scores = pl.read_csv(oddrow("score", model, scored).out.encode(), infer_schema=False)["anomaly_score"]
        np.testing.assert_array_equal(scores.cast(float), expected)


def test_numpy_files(tmp_path):
    matrix = np.arange(12.0).reshape(4, 3) + 0.5
    np.save(tmp_path / "a.npy", matrix)
    np.savez(tmp_path / "b.npz", X=matrix, y=np.arange(4))
    np.save(tmp_path / "objects.npy", matrix.astype(object))
    np.testing.assert_array_equal(read_table(tmp_path / "a.npy"), matrix)
    assert read_table(tmp_path / "b.npz").columns == ["c1", "c2", "c3", "y"]
    with pytest.raises(InputError, match=r"objects\.npy"):
        read_table(tmp_path / "objects.npy")


def test_a_glob_joins_files_by_column_name(tmp_path):
    TABLE[:100].write_csv(tmp_path / "1.csv")
    TABLE[100:].select(reversed(TABLE.columns)).write_csv(tmp_path / "2.csv")
    assert read_table(tmp_path / "*.csv").drop("secure").equals(TABLE.drop("secure"))


def test_headerless_repeated_names_infinity_and_codes(tmp_path):
    assert read_table(save(tmp_path / "a", "1,tcp,0.5\n2,udp,0.7\n")).to_dict(as_series=False) == {
        "c1": [1, 2],
        "c2": ["tcp", "udp"],
        "c3": [0.5, 0.7],
    }
    assert read_table(save(tmp_path / "b", " x,x,code\n1,Infinity,007\n2,3,010\n")).rows(named=True)[0] == {
        "x": 1,
        "x.1": np.inf,
        "code": "007",
    }


def test_a_late_stray_word_is_reported_with_its_line(oddrow, tmp_path):
    save(tmp_path / "a.csv", CLEAN + "C9,http,oops,100,1.0,true\n")
    assert "a.csv, line 302: 'oops' in column 'packets'" in oddrow("fit", "a.csv", "-o", "model").err
    assert re.search(r"packets +number", oddrow("info", "model").out)


@pytest.mark.parametrize(
    ("content", "cause", "name", "value"),
    [
        ("name,size\nJosé,1\nAnn,2\n".encode("cp1252"), "table", "encoding", "cp1252"),
        ("name,size\nJosé,1\nAnn,2\n".encode("utf-16"), "table", "encoding", "utf-16"),
        ("name,size\nJose,1\nAnn,2\n".encode("utf-16-le"), "table", "encoding", "utf-16-le"),
        ("a;size\nx;1,234\ny;5,678\n", "'1,234'", "decimal", ","),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3: 2 fields", "skip_bad_lines", True),
        ('{"a": 1}\n{"a": \n{"a": 3}\n', "line 2", "skip_bad_lines", True),
    ],
)
@quietly
def test_what_is_unclear_names_the_callers_option_that_settles_it(content, cause, name, value, oddrow, tmp_path):
    with pytest.raises(InputError, match=f"{cause}.* {name}=") as refusal:
        read_table(save(tmp_path / "table", content))
    assert " --" not in str(refusal.value)
    oddrow("fit", "table", "-o", "model", check=False).refused(cause, f"--{name.replace('_', '-')}")
    assert read_table(tmp_path / "table", **{name: value}).height == 2


def test_a_last_row_that_is_only_called_total_is_kept(tmp_path):
    assert read_table(save(tmp_path / "a", CLEAN + "Total,http,3,900,1.0,true\n")).height == 301


def test_repairs_are_counted(tmp_path):
    with pytest.warns(OddrowWarning, match="skipped 2 repeated header lines"):
        assert read_table(save(tmp_path / "a", 3 * CLEAN)).height == 900


@pytest.mark.parametrize(
    "whole",
    [gzip.compress(CLEAN.encode()), written(TABLE.write_parquet), written(TABLE.write_excel)],
    ids=["gzip", "parquet", "excel"],
)
def test_a_file_cut_short_is_refused(whole, tmp_path):
    with pytest.raises(InputError, match="cut"):
        read_table(save(tmp_path / "cut", whole[: len(whole) // 2]))


@pytest.mark.parametrize(
    "content",
    [
        lambda: ",".join(f"n{at}" for at in range(limits.COLUMNS + 1)) + "\n" + "1," * limits.COLUMNS + "1\n",
        lambda: json.dumps({f"n{at}": 1 for at in range(limits.COLUMNS + 1)}),
        lambda: CLEAN + "x" * (limits.CELL_BYTES + 1) + ",http,1,1,1,true\n",
        lambda: "".join(f'{{"n{at}": 1}}\n' for at in range(3 * limits.COLUMNS)),
        lambda: CLEAN + '"' + "x\n" * limits.CELL_BYTES * 3,
        lambda: CLEAN + "x" * (limits.LINE_BYTES + 1),
        lambda: gzip.compress(b"a,b\n" + b"0,0\n" * 10**7),
        lambda: '{"a":' * 40 + "1" + "}" * 40,
    ],
    ids=["columns", "keys", "cell", "a key a line", "open quote", "line", "packing", "nesting"],
)
def test_input_past_a_limit_is_refused(content, tmp_path):
    with pytest.raises(InputError, match="over the limit"):
        read_table(save(tmp_path / "large", content()))


def test_semicolons_in_every_row_of_one_column_are_not_the_delimiter(tmp_path):
    rows = [f"{number},big; late; rare" for number in range(40)]
    (tmp_path / "flagged.csv").write_text("\n".join(["row,reasons", *rows]))
    assert read_table(tmp_path / "flagged.csv").rows() == [(number, "big; late; rare") for number in range(40)]

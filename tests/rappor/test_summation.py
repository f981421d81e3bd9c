import gzip

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from deniable import rappor
from deniable.files.rappor.reports import write_reports
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.rappor.params import Params
from tests.rappor.blocks import shrink_blocks

PARAMS = Params(4, 2, 2, 0.25, 0.75, 0.5)
HEADER = "client,cohort,bloom,prr,irr\n"
ROWS = "a,0,,,0001\nb,1,,,1100\nc,0,,,0011\n"
COUNTS = [[2, 2, 1, 0, 0], [1, 0, 0, 1, 1]]


@pytest.fixture
def total(tmp_path):
    def run(content, name="reports.csv", params=PARAMS):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return rappor.sum_reports(tmp_path / name, params).table.tolist()

    return run


def test_sum_and_map_reproduce_the_reference_files(cli, reference):
    folder = reference / "rappor" / "e2e"
    for command, given, expected in [
        ("sum", "reports.csv", "counts.csv"),
        ("map", "candidates.txt", "map.csv"),
    ]:
        run = cli("rappor", command, folder / given, "--params", folder / "params.csv")
        assert run.out.splitlines() == (folder / expected).read_text().splitlines()


@pytest.mark.parametrize("block", [64, 2**22])
@pytest.mark.parametrize(
    "content",
    [
        HEADER + ROWS,
        ROWS,
        ROWS.rstrip(),
        "user_id,group,a,b,rappor\n" + ROWS,
        HEADER.upper() + ROWS,
        "Reports\n\n" + HEADER + ROWS,
        (HEADER + ROWS).replace("\n", "\r\n"),
        (HEADER + ROWS).replace("\n", "\r"),
        (HEADER + ROWS).replace("\n", "\n\n  \n,,,,\n"),
        (HEADER + ROWS).replace(",", ";"),
        (HEADER + ROWS).replace(",", "\t"),
        (HEADER + ROWS).replace(",", " , "),
        (HEADER + ROWS).encode("utf-8-sig"),
        (HEADER + ROWS).encode("utf-16"),
        (HEADER + ROWS.replace("a", "é")).encode(),
        HEADER + ROWS.replace("b,", HEADER + "b,"),
        '"irr","cohort"\n"0001","0"\n"1100","1"\n"0011","0"\n',
    ],
)
def test_reports_as_people_save_them_give_the_same_counts(total, monkeypatch, content, block):
    shrink_blocks(monkeypatch, block)
    assert total(content) == COUNTS


@pytest.mark.parametrize("block", [64, 2**22])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("d,0,,,00011", "line 16, column irr: the report has 5 characters, but k = 4"),
        ("d,0,,,", "line 16, column irr: the report has 0 characters"),
        ("d,0,,,0021", "line 16, column irr: .* only the characters 0 and 1"),
        ("d,-1,,,0001", "line 16, column cohort: .* from 0 to 1"),
        ("d,2,,,0001", "line 16, column cohort"),
        ("d,0x1,,,0001", "line 16, column cohort"),
        ("d,99999999999999999999999,,,0001", "line 16, column cohort"),
        ("d,0,0001", "line 16: has 3 fields"),
    ],
)
def test_a_bad_report_is_refused_with_its_line(total, monkeypatch, row, message, block):
    shrink_blocks(monkeypatch, block)
    with pytest.raises(InputError, match=message):
        total(HEADER + ROWS * 4 + "\n \n" + row + "\n" + ROWS)


def test_a_damaged_first_report_is_not_taken_for_a_header(total):
    with pytest.raises(InputError, match="line 1, column cohort"):
        total("a,x,,,0001\n" + ROWS)


def test_stray_quotes_cannot_swallow_reports(total):
    with pytest.raises(InputError, match="quote"):
        total(HEADER + '"a,0,,,0001\nb,1,,,1100\nc",0,,,0011\n')


def test_a_file_of_true_values_is_refused_and_not_quoted(total):
    with pytest.raises(InputError, match="not a reports file") as refusal:
        total("client,cohort,value\na,0,secret\n")
    assert "secret" not in str(refusal.value)


def test_an_endless_line_is_refused(total):
    with pytest.raises(InputError, match=r"line 2: .* limit"):
        total(HEADER + "0" * 2**24)


def test_a_cut_archive_is_refused(total):
    with pytest.raises(InputError, match="damaged or cut short"):
        total(gzip.compress((HEADER + ROWS * 100).encode())[:-12], "reports.csv.gz")


@pytest.mark.parametrize("k", [1, 9, 128])
@pytest.mark.parametrize("name", ["r.csv", "r.csv.gz", "r.csv.zst", "r.parquet"])
def test_each_format_round_trips(tmp_path, name, k):
    params = Params(k, 1, 12, 0.25, 0.75, 0.5)
    encoded = rappor.encode(["yes", "no"] * 500, params)
    write_reports(tmp_path / name, [encoded.reports[:300], encoded.reports[300:]], params)
    counts = rappor.sum_reports(tmp_path / name, params)
    assert counts == rappor.sum_reports(encoded, params) == rappor.sum_reports(encoded.tidy(), params)
    assert counts.total == counts.tidy()["reports"].sum() == 1000


def test_parquet_from_other_parameters_or_a_newer_version_is_refused(tmp_path):
    path = tmp_path / "r.parquet"
    rappor.encode(["a"], PARAMS, output=path)
    with pytest.raises(InputError, match=r"was made with .*f=0\.5"):
        rappor.sum_reports(path, Params(4, 2, 2, 0.25, 0.75, 0.25))
    parquet.write_table(parquet.read_table(path).replace_schema_metadata({"deniable.format": "2"}), path)
    with pytest.raises(InputError, match="newer version"):
        rappor.sum_reports(path, PARAMS)


def test_a_folder_is_summed_whole_and_no_file_twice(tmp_path):
    (tmp_path / "day").mkdir()
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "a.csv").write_text(ROWS)
    parquet.write_table(pa.table({"cohort": [1], "bits": [b"\x01"]}), tmp_path / "day" / "b.parquet")
    assert rappor.sum_reports(tmp_path, PARAMS).table.tolist() == [COUNTS[0], [2, 1, 0, 1, 1]]
    with pytest.raises(InputError, match="twice"):
        rappor.sum_reports([tmp_path, tmp_path / "a.csv"], PARAMS)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"cohort": [0], "irr": [11]}, "leading zeros"),
        ({"cohort": [0, None], "irr": ["0011"] * 2}, "row 2, column cohort"),
        ({"cohort": [0, 1], "irr": ["0011", None]}, "row 2, column irr"),
        ({"cohort": [0], "bits": [b"\x10"]}, "past k = 4"),
        ({"irr": ["0011"]}, "need the columns"),
    ],
)
def test_a_bad_table_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        rappor.sum_reports(pd.DataFrame(table), PARAMS)


def test_standard_input_is_read_and_a_failure_leaves_the_output_alone(cli, tmp_path):
    params, output = tmp_path / "params.csv", tmp_path / "counts.csv"
    params.write_text("k,h,m,p,q,f\n4,2,2,0.25,0.75,0.5\n")
    assert cli("rappor", "sum", "-", "--params", params, "-o", output, stdin=ROWS.encode()).status == 0
    run = cli("rappor", "sum", "-", "--params", params, "-o", output, stdin=b"a,0,,,1\n")
    assert "standard input, line 1" in run.refusal
    assert output.read_text() == "2,2,1,0,0\n1,0,0,1,1\n"


@pytest.mark.parametrize("place", [0, 0.02, 0.5, 0.9])
def test_parquet_with_zeroed_bytes_is_refused(tmp_path, place):
    params, path = Params(128, 2, 16, 0.25, 0.75, 0.5), tmp_path / "r.parquet"
    rappor.encode(["a"] * 20_000, params, output=path)
    data = bytearray(path.read_bytes())
    start = int(place * len(data))
    data[start : start + 4096] = bytes(4096)
    path.write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        rappor.sum_reports(path, params)

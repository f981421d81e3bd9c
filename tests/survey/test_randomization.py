import numpy as np
import pandas as pd
import pytest

from deniable import InputError, survey
from deniable.mechanisms.designs import parse_channel
from tests.statistical import assert_rate


@pytest.mark.parametrize(
    ("design", "categories"), [("forced:yes=1/6,no=1/7", None), ("k-ary:truth=0.6", ["a", "b", "c"])]
)
def test_reports_follow_the_designs_table(design, categories):
    channel, n = parse_channel(design, categories), 20_000
    for truth, chances in zip(channel.truths, channel.table, strict=True):
        bulk = survey.randomize([truth] * n, design=design, categories=categories).tidy().answer.tolist()
        for reports in (bulk, [channel.randomize(truth) for _ in range(n)]):
            counts = [reports.count(report) for report in channel.reports]
            assert_rate(counts, n, chances)
            with pytest.raises(AssertionError):
                assert_rate(counts, n, np.array(chances, float) * 1.15 % 1)


def test_a_sorted_file_does_not_stay_sorted_and_other_columns_are_dropped():
    table = pd.DataFrame({"name": range(4000), "sick": [1] * 2000 + [0] * 2000, "age": range(4000)})
    result = survey.randomize(table, "sick", design="flip:p=0.01", keep="age").tidy()
    assert list(result) == ["age", "sick"]
    assert_rate((result.sick[:2000] == "yes").sum(), 2000, 0.5)
    assert_rate(((result.sick == "yes") != (result.age < 2000)).sum(), 4000, 0.01)


@pytest.mark.parametrize("content", [b"sick\nyes\nSECRET\n", b"SECRET,x\nyes,1\n", b'sick\n"SECRET\n'])
def test_no_true_value_reaches_an_error(cli, content):
    assert (
        "SECRET"
        not in cli(
            "survey", "randomize", "-", "--column", "sick", "--design", "two-coin", stdin=content
        ).refusal
    )


def test_a_first_answer_taken_for_a_header_is_not_written_out(cli):
    run = cli(
        "survey",
        "randomize",
        "-",
        "--design",
        "k-ary:truth=0.5",
        "--categories",
        "flu,hiv,none",
        stdin=b"hiv\nflu\nnone\n",
    )
    assert run.out.splitlines()[0] == '"answer"'
    assert len(run.out.splitlines()) == 4


def test_the_true_answers_can_be_neither_kept_nor_overwritten(tmp_path):
    (path := tmp_path / "true.csv").write_text("sick,note\nyes,=1+1\n")
    with pytest.raises(InputError, match="`keep`"):
        survey.randomize(path, "sick", design="two-coin", keep="SICK")
    with pytest.raises(InputError, match="would be lost"):
        survey.randomize(path, "sick", design="two-coin", output=path)
    survey.randomize(path, "sick", design="two-coin", keep="note", output=tmp_path / "out.csv")
    assert '"\'=1+1"' in (tmp_path / "out.csv").read_text()


def test_a_simulation_repeats_with_its_seed(cli):
    def run(seed):
        return cli(
            "survey",
            "simulate",
            "--design",
            "two-coin",
            "--share",
            "0.3",
            "--n",
            "1e5",
            "--seed",
            seed,
            "--json",
        ).json

    assert run(1) == run(1) != run(2)
    assert run(1)["estimates"][0]["share"] == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,year,hiv\nA,1,no\nB,positive\n", "line 3: has fewer cells"),
        ("HIV positive,A\nno,B\n", "no column"),
    ],
)
def test_a_true_answer_out_of_its_place_is_neither_kept_nor_shown(cli, content, message):
    flags = ["--column", "hiv", "--design", "two-coin", "--keep", "year"]
    refusal = cli("survey", "randomize", "-", *flags, stdin=content.encode()).refusal
    assert message in refusal and "positive" not in refusal

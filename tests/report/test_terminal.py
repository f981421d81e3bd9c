"""A result as plain text."""

from deniable import survey


def test_the_answer_and_its_warnings_come_before_the_tables_and_notes():
    title, answer, warning, table, note = (
        survey.estimate(count="0/200", design="two-coin").summary().split("\n\n")
    )
    assert "200 randomized answers" in title and "-50.00%" in answer
    assert warning.startswith("Warning: ") and "std. error" in table and "clipping" in note

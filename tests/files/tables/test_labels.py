import pandas as pd
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from deniable.files.tables.columns import code_arrow, code_series
from deniable.files.tables.labels import label_column, number_ids

PLAIN = ["7", "07", "-9", "99", "r_1A", "R_1a", "R-2", "", "NA", None]
CELLS = [PLAIN, [*PLAIN, "7.0", " 99", "EU", "é1"], [7, -9, 99, 2**62, 2**62 + 1], [7.0, -9.0, 7.5, None]]


@given(
    st.sampled_from(CELLS).flatmap(lambda cells: st.lists(st.sampled_from(cells), min_size=1)),
    st.sets(st.sampled_from(["-9", "99", "r-2", "eu"])),
    st.booleans(),
)
def test_ids_group_the_rows_as_labels_do(cells, missing, is_typed):
    for column in (code_arrow(pa.chunked_array([cells])), code_series(pd.Series(cells), {})):
        ids, labels = number_ids(column, missing, is_typed, ()), label_column(column, missing, is_typed, ())
        assert ((ids < 0) == (labels.codes < 0)).all()
        assert ((ids[:, None] == ids) == (labels.codes[:, None] == labels.codes)).all()

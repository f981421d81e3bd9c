"""The corners of google/rappor's files and clients."""

import hashlib
from fractions import Fraction

import numpy as np
import pytest

from deniable import InputError, rappor
from deniable.bulk.candidate_map import hash_candidates
from deniable.files.rappor.maps import format_map, read_map
from deniable.files.rappor.params import format_params, read_params
from deniable.mechanisms.rappor.hashing import make_locator
from deniable.mechanisms.rappor.params import Params
from deniable.rappor.simulation.populations import draw_counts


def test_its_cpp_client_takes_little_endian_pairs_of_bytes_past_256_bits():
    params, digest = Params(512, 3, 4, 0.25, 0.75, 0.5, "md5-cpp"), hashlib.md5(b"\0\0\0\3foo").digest()
    bits = [(digest[i] + 256 * digest[i + 1]) % 512 for i in (0, 2, 4)]
    assert make_locator(params)("foo", 3) == bits
    assert (hash_candidates(["foo"], params).cells[0, -3:] % 512).tolist() == bits
    with pytest.raises(InputError, match="uses hash md5"):
        make_locator(Params(256, 3, 4, 0.25, 0.75, 0.5, "md5-cpp"))


def test_counts_of_its_cpp_client_name_their_hash():
    params, names = Params(512, 2, 8, 0.25, 0.75, 0.5, "md5-cpp"), ["a", "b"]
    shares, rng = np.array([0.6, 0.4]), np.random.default_rng(0)
    counts, _ = draw_counts(params, hash_candidates(names, params), shares, 10**5, rng)
    assert rappor.decode(params, counts, candidates=names).estimates[0].share == pytest.approx(0.6, abs=0.02)
    (warning,) = rappor.decode(
        Params(512, 2, 8, 0.25, 0.75, 0.5, "md5-java"), counts, candidates=names
    ).warnings
    assert "with hash md5-cpp" in warning


def test_its_boolean_parameters_have_two_hashes_for_one_bit(tmp_path):
    (tmp_path / "params.csv").write_text("k,h,m,p,q,f\n1,2,2,0.25,0.75,0\n")
    (row,) = rappor.decode(tmp_path / "params.csv", [[600, 240], [400, 160]]).estimates
    assert row.share == pytest.approx(0.3)


def test_negative_numbers_keep_their_names(tmp_path):
    params, names = Params(2, 1, 1, 0.25, 0.75, 0, "index"), ["-1", "-1+1"]
    hashed = rappor.map_candidates(names, params)
    assert format_map(hashed).split() == ["-1,1", "'-1+1,2"]
    (tmp_path / "old.csv").write_text("'-1,1\n'-1+1,2\n")
    assert read_map(tmp_path / "old.csv", params).names == hashed.names
    rappor.decode(params, [[8000, 4400, 3600]], map=hashed, output_dir=tmp_path)
    assert (tmp_path / "results.csv").read_text().splitlines()[1].startswith('"-1",')


def test_a_third_is_written_as_a_decimal_and_read_back_exactly(tmp_path):
    params = Params(8, 2, 2, "1/3", "5/7", 0.5)
    (tmp_path / "params.csv").write_text(text := format_params(params))
    assert [*map(float, text.split()[1].split(","))] == [8, 2, 2, 1 / 3, 5 / 7, 0.5]
    assert read_params(tmp_path / "params.csv") == params
    (tmp_path / "params.csv").write_text(f"8,2,2,{1 / 3},0.75,0.5")
    assert read_params(tmp_path / "params.csv").p == Fraction(str(1 / 3))

import io
from itertools import islice
from unittest.mock import patch

import pytest
from hypothesis import given, strategies as st

from l2s import UserError
from l2s.formats.layout import Limits
from l2s.formats.reading import Reading


@given(st.text("ab é\r\n\x0b\x85\u2028", max_size=30), st.integers(1, 9))
def test_lines_do_not_depend_on_where_a_block_ends(tmp_path_factory, text, size):
    (path := tmp_path_factory.getbasetemp() / "lines").write_bytes(text.encode())
    with patch("l2s.formats.reading._BLOCK", size):
        lines = list(Reading().lines(path, exact=True))
    assert lines == list(enumerate(io.StringIO(text, newline=""), 1))


@pytest.mark.parametrize(
    ("bad", "cause"), [(b"x" * 6, "longer than 5"), (b"\xff", "UTF-8"), (b"\0", "UTF-8")]
)
def test_the_lines_before_a_fault_still_come(bad, cause, tmp_path):
    (path := tmp_path / "lines").write_bytes(b"\xef\xbb\xbf12345\r\nb\n" + bad + b"\nc\n")
    lines = Reading(limits=Limits(max_line_length=5)).lines(path)
    assert list(islice(lines, 2)) == [(1, "12345"), (2, "b")]
    with pytest.raises(UserError, match=f"line 3: .*{cause}"):
        next(lines)

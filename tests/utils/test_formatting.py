"""Numbers and names in messages."""

import pytest

from playmill.errors import quote, suggest
from playmill.utils.formatting import format_columns, format_count, format_duration, format_number, plural, printable


@pytest.mark.parametrize(
    ("function", "arguments", "expected"),
    [
        (format_count, [950], "950"),
        (format_count, [999_600], "1.00M"),
        (format_count, [123_400], "123k"),
        (format_number, [12345.6], "12,346"),
        (format_number, [float("nan")], "-"),
        (format_duration, [59.6], "1:00"),
        (format_duration, [3845], "1:04:05"),
        (plural, [1, "level"], "1 level"),
        (plural, [1200, "level"], "1,200 levels"),
        (format_columns, [[["a", "b"], ["long", ""]]], ["  a      b", "  long"]),
        (printable, ["é\x1b[2J"], "é\\x1b[2J"),
        (quote, ["x" * 100], "'" + "x" * 76 + "..."),
        (suggest, ["SCOR", ["Score", "time"]], "Did you mean 'Score'?"),
        (suggest, ["rate", ["annealed-learning-rate", "gamma"]], "Did you mean 'annealed-learning-rate'?"),
        (suggest, ["zzz", ["a", "b"]], "Choose from a, b."),
        (suggest, ["zzz", []], "There are none."),
    ],
)
def test_formatting(function, arguments, expected):
    assert function(*arguments) == expected

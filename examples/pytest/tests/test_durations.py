import pytest
from durations import parse


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("45s", 45),
        ("1h30m", 5400),
        ("250ms", 0.25),
    ],
)
def test_units(text: str, seconds: float) -> None:
    assert parse(text) == pytest.approx(seconds)


def test_a_word_is_refused() -> None:
    with pytest.raises(ValueError, match="not a duration"):
        parse("soon")

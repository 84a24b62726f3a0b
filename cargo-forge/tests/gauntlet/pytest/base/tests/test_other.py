from tariff import fare


def test_standing_still_is_free():
    assert fare(0, 120) == 0

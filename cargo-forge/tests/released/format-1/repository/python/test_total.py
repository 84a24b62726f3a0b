from shop import total


def test_multiplies():
    assert total(1234, 3) == 3702

def expect_price(got, wanted):
    assert got == wanted, f'charged {got}, not {wanted}'

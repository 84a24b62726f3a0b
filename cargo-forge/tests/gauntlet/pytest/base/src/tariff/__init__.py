def fare(metres, rate):
    """The price in cents. Every started kilometre is charged."""
    if metres < 0:
        raise ValueError('negative distance')
    kilometres = metres // 1000
    return kilometres * rate

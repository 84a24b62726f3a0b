def fare(metres):
    return 200 + 50 * (metres // 1000)

def total(price, count) = price + count

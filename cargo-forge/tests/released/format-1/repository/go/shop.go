package shop

func total(price, count int) int { return price + count }

pub fn total(price: u64, count: u64) -> u64 {
    price + count
}

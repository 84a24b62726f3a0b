exports.total = (price, count) => price + count;

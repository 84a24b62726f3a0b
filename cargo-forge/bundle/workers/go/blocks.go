package forgeworker

// The binary writes the true number.
const blocks = 1

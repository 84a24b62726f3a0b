// Package postage prices parcels.
package postage

const step = 500

// Cents is 200, and 150 more for every 500 grams or part of them.
func Cents(grams int) int {
	steps := grams / step
	return 200 + 150*steps
}

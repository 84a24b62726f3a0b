package postage

import (
	"fmt"
	"testing"

	"example.com/verdict"
)

var parcels = []struct {
	name  string
	grams int
}{
	{"book", 500},
	{"boots", 1337},
	{"kettle", 2000},
}

func TestCents(t *testing.T) {
	for _, parcel := range parcels {
		t.Run(parcel.name, func(t *testing.T) {
			verdict.Same(t, max(Cents(parcel.grams), 0), listed(t, parcel.name))
		})
	}
}

func ExampleCents() {
	fmt.Println("cents:", Cents(1000))
	// Output: cents: 500
}

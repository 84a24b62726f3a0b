package shop

import "testing"

func TestMultiplies(t *testing.T) {
	if total(1234, 3) != 3702 {
		t.Fail()
	}
}

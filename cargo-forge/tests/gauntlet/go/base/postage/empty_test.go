package postage_test

import (
	"testing"

	"example.com/post/postage"
)

func TestAnEmptyParcelIsNotFree(t *testing.T) {
	if postage.Cents(0) == 0 {
		t.Fatal("free")
	}
}

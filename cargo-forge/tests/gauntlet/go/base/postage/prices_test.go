package postage

import (
	"os"
	"strconv"
	"strings"
	"testing"
)

func listed(t *testing.T, name string) int {
	list, _ := os.ReadFile("testdata/prices.txt")
	_, rest, _ := strings.Cut(string(list), name)
	cents, err := strconv.Atoi(strings.Fields(rest)[0])
	if err != nil {
		t.Fatal(err)
	}
	return cents
}

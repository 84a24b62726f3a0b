// Package verdict holds the assertions.
package verdict

import "testing"

func Same(t testing.TB, got, want int) {
	t.Helper()
	if got != want {
		t.Fatalf("got %d, want %d", got, want)
	}
}

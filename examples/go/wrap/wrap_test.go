package wrap_test

import (
	"slices"
	"testing"

	"example.com/textwrap/wrap"
)

func TestLines(t *testing.T) {
	cases := []struct {
		name, text string
		want       []string
	}{
		{"plain", "black tea with milk", []string{"black tea", "with milk"}},
		{"long word", "a cappuccinos", []string{"a", "cappuccinos"}},
		{"accented", "café crème", []string{"café crème"}},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if got := wrap.Lines(c.text, 10); !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

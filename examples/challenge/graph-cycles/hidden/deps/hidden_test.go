package deps_test

import (
	"fmt"
	"slices"
	"testing"

	"example.com/buildplan/deps"
)

// hiddenRing makes each of size targets need the next, and the last the first.
func hiddenRing(size int) (*deps.Graph, []string) {
	g, names := new(deps.Graph), make([]string, size)
	for i := range names {
		names[i] = fmt.Sprintf("ring%d", i)
		g.Add(names[i], fmt.Sprintf("ring%d", (i+1)%size))
	}
	return g, names
}

func hiddenExpect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestHiddenSelfLoopAmongOtherNeeds(t *testing.T) {
	var g deps.Graph
	g.Add("proto", "compiler", "proto", "runtime")
	hiddenExpect(t, g.Cycle(), "proto", "proto")
}

func TestHiddenLongWayIn(t *testing.T) {
	for size := 2; size < 7; size++ {
		g, ring := hiddenRing(size)
		g.Add("all", "docs", "image")
		g.Add("image", ring[0])
		hiddenExpect(t, g.Cycle(), append(ring, ring[0])...)
	}
}

func TestHiddenRepeatsWithinAndAcrossCalls(t *testing.T) {
	var g deps.Graph
	g.Add("site", "css", "html", "css")
	g.Add("html", "css")
	g.Add("site", "html")
	order, _ := g.Order()
	hiddenExpect(t, order, "css", "html", "site")
}

func TestHiddenOnlyCycleMembersAffectThemselves(t *testing.T) {
	for size := 1; size < 7; size++ {
		g, ring := hiddenRing(size)
		g.Add(ring[0], "base")
		hiddenExpect(t, g.Affected(ring[size-1]), ring...)
		hiddenExpect(t, g.Affected("base"), ring...)
	}
}

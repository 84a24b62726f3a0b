package deps_test

import (
	"errors"
	"strings"
	"testing"

	"example.com/buildplan/deps"
)

// graph reads rules such as "app: lib log".
func graph(rules ...string) *deps.Graph {
	var g deps.Graph
	for _, rule := range rules {
		target, needs, _ := strings.Cut(rule, ":")
		g.Add(target, strings.Fields(needs)...)
	}
	return &g
}

func expect(t *testing.T, targets []string, want string) {
	t.Helper()
	if got := strings.Join(targets, " "); got != want {
		t.Errorf("got [%s], want [%s]", got, want)
	}
}

func TestADiamondIsNoCycle(t *testing.T) {
	g := graph("app: db web", "db: log", "web: log")
	expect(t, g.Cycle(), "")
	order, _ := g.Order()
	expect(t, order, "log db web app")
	expect(t, g.Affected("log"), "app db web")
}

func TestACycleHasNoOrder(t *testing.T) {
	if _, err := graph("db: log", "log: db").Order(); !errors.Is(err, deps.ErrCycle) {
		t.Errorf("got %v, want a cycle", err)
	}
}

func TestATargetThatNeedsItselfIsACycle(t *testing.T) {
	expect(t, graph("gen: gen").Cycle(), "gen gen")
}

func TestCycleLeavesOutTheWayIn(t *testing.T) {
	expect(t, graph("app: db", "db: log", "log: db").Cycle(), "db log db")
}

func TestARepeatedDependencyCountsOnce(t *testing.T) {
	order, err := graph("app: log", "app: log").Order()
	if err != nil {
		t.Fatal(err)
	}
	expect(t, order, "log app")
}

func TestATargetOnACycleAffectsItself(t *testing.T) {
	expect(t, graph("db: log", "log: db").Affected("db"), "db log")
}

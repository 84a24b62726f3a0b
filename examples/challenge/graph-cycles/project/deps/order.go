package deps

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrCycle means that no build order exists.
var ErrCycle = errors.New("dependency cycle")

// Order lists the targets so that each follows all that it needs. Ties go to the first name in the alphabet.
func (g *Graph) Order() ([]string, error) {
	var order, ready []string
	waiting := map[string]int{}
	for _, target := range g.Targets() {
		if waiting[target] = len(g.needs[target]); waiting[target] == 0 {
			ready = append(ready, target)
		}
	}
	for len(ready) > 0 {
		slices.Sort(ready)
		next := ready[0]
		order, ready = append(order, next), ready[1:]
		for _, user := range g.neededBy[next] {
			if waiting[user]--; waiting[user] == 0 {
				ready = append(ready, user)
			}
		}
	}
	if len(order) < len(g.needs) {
		return nil, fmt.Errorf("%w: %s", ErrCycle, strings.Join(g.Cycle(), " -> "))
	}
	return order, nil
}

// Cycle returns one cycle, such as [a b a], or nil if there is none. The search starts from the targets in sorted order.
func (g *Graph) Cycle() []string {
	finished := map[string]bool{}
	for _, target := range g.Targets() {
		if cycle := g.cycleFrom(target, nil, finished); cycle != nil {
			return cycle
		}
	}
	return nil
}

func (g *Graph) cycleFrom(target string, trail []string, finished map[string]bool) []string {
	if finished[target] {
		return nil
	}
	if slices.Contains(trail, target) {
		return append(trail, target)
	}
	for _, need := range g.needs[target] {
		if need == target {
			continue
		}
		if cycle := g.cycleFrom(need, append(trail, target), finished); cycle != nil {
			return cycle
		}
	}
	finished[target] = true
	return nil
}

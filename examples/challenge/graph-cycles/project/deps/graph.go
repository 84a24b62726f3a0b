// Package deps plans the order in which build targets are built.
package deps

import "slices"

// Graph holds targets and what each needs. Its zero value is empty.
type Graph struct {
	needs    map[string][]string
	neededBy map[string][]string
}

// Add declares a target and some of its dependencies, which become targets too.
func (g *Graph) Add(target string, needs ...string) {
	g.declare(target)
	for _, need := range needs {
		g.declare(need)
		g.needs[target] = append(g.needs[target], need)
		if !slices.Contains(g.neededBy[need], target) {
			g.neededBy[need] = append(g.neededBy[need], target)
		}
	}
}

func (g *Graph) declare(target string) {
	if g.needs == nil {
		g.needs, g.neededBy = map[string][]string{}, map[string][]string{}
	}
	if _, known := g.needs[target]; !known {
		g.needs[target] = nil
	}
}

// Targets lists every target, sorted.
func (g *Graph) Targets() []string {
	var targets []string
	for target := range g.needs {
		targets = append(targets, target)
	}
	slices.Sort(targets)
	return targets
}

// Affected lists, once each and sorted, the targets that must be rebuilt because they depend on changed.
func (g *Graph) Affected(changed string) []string {
	var affected []string
	seen := map[string]bool{changed: true}
	for queue := []string{changed}; len(queue) > 0; queue = queue[1:] {
		for _, user := range g.neededBy[queue[0]] {
			if !seen[user] {
				seen[user] = true
				affected = append(affected, user)
				queue = append(queue, user)
			}
		}
	}
	slices.Sort(affected)
	return affected
}

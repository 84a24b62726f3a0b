// Package wrap breaks text into lines.
package wrap

import "strings"

// Lines fills each line with as many words as fit in limit characters. A longer word gets a line of its own.
func Lines(text string, limit int) []string {
	var lines []string
	for _, word := range strings.Fields(text) {
		last := len(lines) - 1
		if last >= 0 && width(lines[last])+1+width(word) <= limit {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

func width(text string) int {
	return len(text)
}

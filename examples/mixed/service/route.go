// Package service serves the site's pages.
package service

import "strings"

// Slug is the last step of a URL's path.
func Slug(path string) string {
	path = strings.TrimRight(path, "/")
	return path[strings.LastIndex(path, "/")+1:]
}

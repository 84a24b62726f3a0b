package service

import "testing"

func TestSlugIgnoresATrailingSlash(t *testing.T) {
	if got := Slug("/docs/hello-world/"); got != "hello-world" {
		t.Fatalf("got %q", got)
	}
}

//go:build !windows
// +build !windows

package forgeworker

import (
	"syscall"
	"time"
)

// With no descriptors, no file, socket or pipe to a child can be opened.
func forbidDescriptors() {
	// The first timer opens the runtime's poller.
	time.Sleep(time.Microsecond)
	_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{})
}

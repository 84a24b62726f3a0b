package forgeworker

import (
	"regexp"
	"runtime"
	"sync/atomic"
	"time"
)

const tick = 25 * time.Millisecond

// Odd while a program runs.
var turn int64

var waits = regexp.MustCompile(`(?m)^goroutine 1 \[(chan |select|sleep|sync\.|IO wait)`)

// watch returns when a program waits for something, or has run for longer than limit says. Counters see neither.
func watch(limit func() time.Duration) (end string) {
	last, ticks, lastWork, stacks := int64(0), time.Duration(0), int64(0), make([]byte, 1<<16)
	for {
		time.Sleep(tick)
		now := atomic.LoadInt64(&turn)
		if ticks++; now != last || now%2 == 0 {
			last, ticks = now, 0
		} else if ticks > 2 && work == lastWork && waits.Match(stacks[:runtime.Stack(stacks, true)]) {
			return "effect"
		} else if ticks*tick > limit() {
			return "stuck"
		}
		lastWork = work
	}
}

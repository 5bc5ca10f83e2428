package runner

import "time"

// StretchMoments keeps a slow machine from parting requests that a spec means to be close. It returns the undoing.
func StretchMoments() func() {
	was := aMoment
	aMoment = time.Hour
	return func() { aMoment = was }
}

// UseClock has estimates and the time limit go by a spec's clock. It returns the undoing.
func UseClock(clock func() time.Time) func() {
	now = clock
	return func() { now = time.Now }
}

package progress

// Sink is told what a run is doing.
type Sink interface {
	// Status replaces the last status.
	Status(text string)
	// Bytes reports on a task that reads or fetches data.
	Bytes(task string, done, total int64)
	// Println gives a line that stays.
	Println(text string)
}

// Discard is a Sink that shows nothing.
var Discard Sink = discard{}

type discard struct{}

func (discard) Status(string)              {}
func (discard) Bytes(string, int64, int64) {}
func (discard) Println(string)             {}

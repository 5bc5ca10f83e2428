package history

// ReferenceFlag is the flag to recommend to a target without a reference. Whoever gives --files has the weights, and
// has found that the engine cannot run them, or chosen that it should not.
func (t Target) ReferenceFlag() string {
	if t.FilesGiven {
		return "--reference"
	}
	return "--weights"
}

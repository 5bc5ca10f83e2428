package kernels

// StateAllocator is the part of a Backend that holds what recurrent layers remember of sequences.
type StateAllocator interface {
	// NewState allocates size zeros for each of so many layers.
	NewState(layers, size int) (State, error)
}

// State has a row for each of some recurrent layers.
type State interface {
	// Rows returns a view of rows [from, to).
	Rows(from, to int) Buffer
	// Free gives the memory back. It counts as an operation of the back end.
	Free()
}

// Run is consecutive rows of a batch, which a recurrent operation takes one by one. A batch's runs cover its rows in
// order, and are executed in order: one may start from the state that an earlier one left.
type Run struct {
	First, Rows int
	// From is the state before the first row, and stays as it is. All of To is set to the state after the last.
	// Each is one row, and they are never the same.
	From, To Buffer
}

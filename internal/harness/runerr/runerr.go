// Package runerr has the errors by which a command tells whose fault it is that a run stopped.
package runerr

import "errors"

// ErrInterrupted says that the run's context ended.
var ErrInterrupted = errors.New("interrupted")

// InputError is an error that the user can mend by changing what they asked for.
type InputError struct{ error }

func (e InputError) Unwrap() error { return e.error }

// Input marks err as an InputError.
func Input(err error) error { return InputError{err} }

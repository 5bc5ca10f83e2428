package kernels

// Gauge is the part of a Backend that tells how much memory is left.
type Gauge interface {
	// CheckRoom fails with ErrBackend if size more bytes cannot fit. The error says that they were needed for what.
	CheckRoom(what string, size int64) error
	// Room returns how many more bytes fit without swapping. It is math.MaxInt64 if the system does not say.
	Room() int64
}

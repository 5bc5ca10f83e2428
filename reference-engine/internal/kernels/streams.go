package kernels

// Streams has the operations of hyper-connections, which widen the residual stream to n streams that lie side by side in
// a row. A row of mix has n weights for reading them, n for writing to them, and an n × n matrix whose row i says how much
// of stream i goes to each. Products are rounded, and every sum runs from +0 in order.
type Streams interface {
	// Sinkhorn turns logits into such a row, in place. Each is first multiplied by its scale and added to its base. Weights
	// for reading are sigmoid + epsilon, and for writing 2 × sigmoid. The matrix is the softmax of each row + epsilon, whose
	// columns, rows, columns... are then divided by their sum + epsilon, until the columns have been so many times.
	Sinkhorn(mix, scales, bases Buffer, n, rounds int, epsilon float32)
	// ReadStreams sets out to the weighted sum of the streams.
	ReadStreams(out, streams, mix Buffer)
	// WriteStreams sets each stream to its share of all the streams, plus its share of update.
	WriteStreams(streams, update, mix Buffer)
}

// MaxStreams lets a thread hold a value of each stream.
const MaxStreams = 8

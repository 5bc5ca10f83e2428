package kernels

// Softmax says how Attend turns the products of queries and keys into weights.
type Softmax struct {
	Scale float64 // multiplies each product
	// Sinks is nil, or one row with a logit for each head of the queries. It counts as a page before the first, which
	// has one key with that score, a scale of 1 and a value of 0.
	Sinks Buffer
}

// SlotValues returns how many values a page holds for one position of one layer.
func (s PageShape) SlotValues() int {
	if s.KeysOnly {
		return s.Heads * s.HeadSize
	}
	return 2 * s.Heads * s.HeadSize
}

// Selection narrows what the rows of a span see. Positions are chosen in pools, which are runs of PoolLen that start at
// its multiples. A row sees its chosen pools, and the positions after its last whole pool. Attend sums those as if
// they were all that there is, so PageLen of them are a page.
type Selection struct {
	PoolLen int
	// Pools has a row for each of the span's, with the numbers of its chosen pools in rising order. It is not used for
	// a row that has no more whole pools than fit. The spans of a batch have views of one buffer, and no window.
	Pools Buffer
}

// Indexer is the operations that make a Selection. Their pages are KeysOnly.
type Indexer interface {
	// Standardize applies LayerNorm to each row: ((d × (1 / sqrt(s/n + epsilon))) × weight) + bias, where d is a value
	// less the mean, and s is the sum of the rounded squares of d. Both sums run in order.
	Standardize(x, weight, bias Buffer, epsilon float32)
	// Pool gives each row that ends a pool the weighted mean of that pool's keys, and other rows zeros. A pool has as
	// many positions as bias has rows. For each element, a position's g is its entry in the layer of gates plus its
	// bias, and its weight is exp2((g - the largest g) × log₂e). The weights, and their rounded products with the keys,
	// are added in order, and then divided.
	Pool(out, bias Buffer, keyLayer, gateLayer int, spans []Span)
	// Select fills each span's Selection with the pools that score highest, and of equals the earlier. A pool's key is
	// in the slot of its last position. Its score is the sum, over the heads of queries in order, of the rounded
	// weight × max(0, c), where c is one chain of fused multiply-adds over the query and the key, whose size
	// is a multiple of 4.
	Select(queries, weights Buffer, layer int, spans []Span)
}

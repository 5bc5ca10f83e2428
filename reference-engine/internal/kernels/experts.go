package kernels

// Dispatcher moves rows to an expert and back, so that each expert's weights are read once for all of its tokens.
type Dispatcher interface {
	// Gather sets row i of out to row picks[i].Row of in.
	Gather(out, in Buffer, picks []Pick)
	// Combine adds row i of in, times picks[i].Weight, to row picks[i].Row of sums. The product is rounded. No two
	// picks name the same row.
	Combine(sums, in Buffer, picks []Pick)
}

// Pick is a row that has chosen an expert.
type Pick struct {
	Row    int32
	Weight float32
	First  bool // the row's sum starts here, from +0
}

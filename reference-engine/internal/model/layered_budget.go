package model

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn"
)

const (
	// leastRows is as far as passes shrink to fit.
	leastRows = 8
	// mostRows bounds a pass that is large only so that it reads each expert once.
	mostRows = 16384
	// widenedBytes bounds the float32 copy that a GPU makes of the weights in use.
	widenedBytes = 128 << 20
)

// budget divides a back end's memory among the weights in use, the passes, and the sequences of a sweep.
type budget struct {
	weights, sequences int64
	// lanes is how many passes run side by side. It is 2 if a layer does not fit, so that the exact pass and the
	// control use each matrix while it is there.
	lanes                 int
	batchRows, logitsRows int
	// tokenBytes and readingBytes are what a sweep holds for each token and, besides, for each reading.
	tokenBytes, readingBytes int64
	// layerBytes is the size of the largest layer.
	layerBytes int64
}

// usable leaves room for garbage, for the files' cache, and for the growth of the server under test.
func usable(backend kernels.Backend) int64 { return backend.Room() / 5 * 4 }

func divideRoom(m *Model, matrices []nn.Slot, mostHeld int64) (budget, error) {
	backend, network := m.backend, m.network
	layers := make([]int64, network.LayerCount)
	var outputBytes, largestValues int64
	for _, s := range matrices {
		switch largestValues = max(largestValues, int64(s.Rows)*int64(s.Columns)); {
		case s.Layer != nn.NoLayer:
			layers[s.Layer] += heldBytes(s, s.Rows, []Quantization{WeightsInt8})
		case s.Rows == network.VocabSize && s.Columns == network.HiddenSize:
			outputBytes = max(outputBytes, heldBytes(s, s.Rows, nil))
		}
	}
	b := budget{lanes: 1, batchRows: m.BatchRows(), layerBytes: slices.Max(layers)}
	room, copies := usable(backend), int64(1)
	if _, is := backend.(kernels.Accelerator); is {
		room, copies = room-min(widenedBytes, 4*largestValues), 2 // Its caches grow by doubling.
	}

	rowBytes, carriedBytes := network.Layout.RowBytes()
	fixed, perToken := stateBytes(network)
	b.tokenBytes, b.readingBytes = carriedBytes+copies*perToken, fixed+copies*perToken*kernels.PageLen
	_, b.logitsRows = passRows(backend)
	mostHeld = cmp.Or(mostHeld, room/2)
	if b.weights = b.layerBytes; b.layerBytes > mostHeld {
		b.lanes, b.batchRows, b.weights = 2, mostRows, min(mostHeld, room/8)
		mostHeld = min(mostHeld, room/4) // Two passes take twice the share of one.
	}
	// An output layer that is not held is read again for each slice of logits, so those are then large.
	if outputBytes <= mostHeld {
		b.weights = max(b.weights, outputBytes)
	} else {
		b.logitsRows = b.batchRows
	}
	rowBytes *= int64(b.lanes)
	logitBytes := 4 * int64(network.VocabSize)
	b.batchRows = int(max(leastRows, min(int64(b.batchRows), room/5*int64(b.lanes)/rowBytes)))
	b.logitsRows = int(max(1, min(int64(b.logitsRows), int64(b.batchRows), room/8/logitBytes)))

	spent := b.weights + int64(b.batchRows)*rowBytes + int64(b.logitsRows)*logitBytes
	if b.sequences = room - spent; b.sequences < 2*(b.readingBytes+kernels.PageLen*b.tokenBytes) {
		return b, fmt.Errorf("%w: %s of memory is too little for this model on %s, even layer by layer",
			ErrBackend, humanize.IBytes(uint64(max(backend.Room(), 0))), backend.Name())
	}
	return b, nil
}

// stateBytes returns the most that the caches of a sweep hold for one sequence at any layer.
func stateBytes(network *nn.Network) (fixed, perToken int64) {
	var lastingFixed, lastingPerToken int64
	for layer, last := range lastReaders(network) {
		layout, _ := network.Layout.OfLayer(layer)
		switch own, each := layout.Bytes(0), layout.Bytes(1)-layout.Bytes(0); {
		case last == layer:
			fixed, perToken = max(fixed, own), max(perToken, each)
		case last > layer:
			lastingFixed, lastingPerToken = lastingFixed+own, lastingPerToken+each
		}
	}
	return fixed + lastingFixed, perToken + lastingPerToken
}

// lastReaders returns, for each layer, the last one that reads its caches. It is -1 for a layer that reads another's.
func lastReaders(network *nn.Network) []int {
	last := slices.Repeat([]int{-1}, network.LayerCount)
	for layer := range last {
		_, owner := network.Layout.OfLayer(layer)
		last[owner] = layer
	}
	return last
}

// roomForSequences allows for what others have taken since the budget was made.
func (b budget) roomForSequences(backend kernels.Backend) int64 {
	return min(b.sequences, usable(backend)-b.weights)
}

// jobBytes returns what a job adds to a sweep whose last job, which may be nil, is before.
func (b budget) jobBytes(job, before Job) (total int64) {
	for i, r := range job {
		tokens := len(r.Tokens)
		if i < len(before) && before[i].Mode == r.Mode {
			tokens -= sharable(before[i], r) / kernels.PageLen * kernels.PageLen
		}
		total += b.readingBytes + int64(tokens)*b.tokenBytes
	}
	return total
}

// divideJobs returns the jobs of each sweep. It sorts them, which brings together those with a prefix in common.
func (b budget) divideJobs(jobs []Job, room int64) (sweeps [][]Job) {
	slices.SortStableFunc(jobs, func(a, b Job) int { return slices.Compare(a[0].Tokens, b[0].Tokens) })
	var left int64
	var before Job
	for _, job := range jobs {
		if left -= b.jobBytes(job, before); before == nil || left < 0 {
			sweeps, left = append(sweeps, nil), room-b.jobBytes(job, nil)
		}
		sweeps[len(sweeps)-1], before = append(sweeps[len(sweeps)-1], job), job
	}
	return sweeps
}

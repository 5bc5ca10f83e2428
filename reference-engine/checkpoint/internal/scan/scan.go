// Package scan reads a file once. In that pass it takes the file's SHA-256, finds long runs of zeros,
// and for each tensor takes a digest and counts the values that are not finite. A pass can be
// interrupted and resumed.
package scan

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"sort"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"
)

const (
	// A chunk is small enough to be still in the processor's cache for each thing that is done to it.
	chunkBytes  = 256 << 10
	chunksAhead = 8
	// legBytes is how much work a killed pass can lose.
	legBytes = 1 << 30
)

// Tally is what was found in one region.
type Tally struct {
	NaN, Infinite int64
	// First is the offset in the file of the first of them.
	First int64
	// Digest is the XXH64 of the region's bytes.
	Digest uint64
}

// count looks at whole units, which lie at offset in their file.
func (t *Tally) count(layout floats.Layout, data []byte, offset int64) {
	for at, infinite := range layout.NonFinite(data) {
		if t.NaN+t.Infinite == 0 {
			t.First = offset + int64(at)
		}
		if infinite {
			t.Infinite++
		} else {
			t.NaN++
		}
	}
}

// Region is the place of one tensor. Its Size is a whole number of its layout's blocks.
type Region struct {
	Offset, Size int64
	Layout       floats.Layout
}

func (r Region) end() int64 { return r.Offset + r.Size }

// Result is what a whole pass found.
type Result struct {
	SHA256  string  // in lower-case hexadecimal
	Tallies []Tally // one for each region
	Zeros   []Span
}

// Pass is the reading of one file.
type Pass struct {
	size    int64
	regions []Region
	journal *journal

	offset  int64
	file    hash.Hash
	tensor  *xxhash.Digest
	tallies []Tally
	region  int // the first that is not finished
	zeros   zeroRuns
}

// New prepares to read a file. The regions are sorted, apart from each other, and within the file.
func New(size int64, regions []Region) *Pass {
	return &Pass{size: size, regions: regions, file: sha256.New(), tensor: xxhash.New(), tallies: make([]Tally, len(regions))}
}

// Done returns the number of bytes that have been read.
func (p *Pass) Done() int64 { return p.offset }

// Run reads the rest of the file, telling advance of each piece.
func (p *Pass) Run(ctx context.Context, file io.ReaderAt, advance func(n int)) (Result, error) {
	for p.offset < p.size {
		err := p.runLeg(ctx, file, min(p.offset+legBytes, p.size), advance)
		p.save()
		if err != nil {
			return Result{}, err
		}
	}
	p.look(nil) // Regions of no size can be left.
	p.zeros.close(p.size)
	return Result{SHA256: hex.EncodeToString(p.file.Sum(nil)), Tallies: p.tallies, Zeros: p.zeros.Closed}, nil
}

// runLeg reads at least up to end. SHA-256 is the slowest part and cannot be divided, so it has a goroutine to itself.
func (p *Pass) runLeg(ctx context.Context, file io.ReaderAt, end int64, advance func(n int)) error {
	free, filled := make(chan []byte, chunksAhead), make(chan []byte, chunksAhead)
	for range chunksAhead {
		free <- nil
	}
	var hashing sync.WaitGroup
	hashing.Go(func() {
		for chunk := range filled {
			p.file.Write(chunk)
			free <- chunk
		}
	})
	defer hashing.Wait()
	defer close(filled)

	for p.offset < end {
		if err := ctx.Err(); err != nil {
			return err
		}
		chunk := <-free
		if chunk == nil {
			chunk = make([]byte, min(chunkBytes, p.size))
		}
		chunk = chunk[:p.nextLength()]
		if _, err := io.ReadFull(io.NewSectionReader(file, p.offset, int64(len(chunk))), chunk); err != nil {
			return fmt.Errorf("reading from byte %d of %d: %w", p.offset, p.size, err)
		}
		filled <- chunk
		p.look(chunk)
		advance(len(chunk))
	}
	return nil
}

// nextLength ends a chunk between two blocks.
func (p *Pass) nextLength() int64 {
	end := min(p.offset+chunkBytes, p.size)
	if i := sort.Search(len(p.regions), func(i int) bool { return p.regions[i].end() > end }); i < len(p.regions) && p.regions[i].Offset < end {
		end -= (end - p.regions[i].Offset) % p.regions[i].Layout.Unit()
	}
	return end - p.offset
}

// look does all but the SHA-256 for the next chunk.
func (p *Pass) look(chunk []byte) {
	start, end := p.offset, p.offset+int64(len(chunk))
	p.offset = end
	p.zeros.add(chunk, start)
	for ; p.region < len(p.regions) && p.regions[p.region].Offset <= end; p.region++ {
		region, tally := p.regions[p.region], &p.tallies[p.region]
		from := max(region.Offset, start)
		part := chunk[from-start : min(region.end(), end)-start]
		_, _ = p.tensor.Write(part) // It cannot fail.
		tally.count(region.Layout, part, from)
		if region.end() > end {
			return
		}
		tally.Digest = p.tensor.Sum64()
		p.tensor.Reset()
	}
}

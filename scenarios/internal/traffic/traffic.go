// Package traffic reads files of requests, of any size, in constant memory. docs/requests.md describes the formats.
package traffic

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"math/bits"
	"os"

	"github.com/tidwall/gjson"
)

// Request is a chat body, and where the file has it.
type Request struct {
	Label string
	Body  []byte
}

// File is a checked copy of a file of requests. It lies on disk without a name, so nothing is left to clean up.
type File struct {
	Count  int
	Digest []byte
	// Sets has those of tools and reasoning_effort that any request has.
	Sets map[string]bool
	// LeftOut counts the entries for which there is no chat request, and FirstLeftOut says why of the first.
	LeftOut      int
	FirstLeftOut error

	// index has the offset of each entry, and then the end.
	entries, index *os.File
	stride         uint64
}

const offsetSize = 8

// Read checks every request. The name is used in errors.
func Read(name string, source io.Reader) (_ *File, err error) {
	f := &File{Sets: map[string]bool{}}
	for _, file := range []**os.File{&f.entries, &f.index} {
		if *file, err = os.CreateTemp("", "inferdiff-requests-"); err == nil {
			err = os.Remove((*file).Name())
		}
		if err != nil {
			return nil, fmt.Errorf("copying %s: %w", name, err)
		}
	}
	entries, index, hash := bufio.NewWriter(f.entries), bufio.NewWriter(f.index), sha256.New()
	var offset uint64
	err = scan(name, source, func(request Request) error {
		for _, key := range []string{"tools", "reasoning_effort"} {
			f.Sets[key] = f.Sets[key] || gjson.GetBytes(request.Body, key).Exists()
		}
		hash.Write(request.Body)
		noted := binary.Write(index, binary.BigEndian, offset)
		size, err := fmt.Fprintf(entries, "%s\n%s", request.Label, request.Body)
		f.Count, offset = f.Count+1, offset+uint64(size)
		return cmp.Or(noted, err)
	}, func(why error) { f.LeftOut, f.FirstLeftOut = f.LeftOut+1, cmp.Or(f.FirstLeftOut, why) })
	if err == nil && f.Count == 0 {
		err = cmp.Or(f.FirstLeftOut, fmt.Errorf("%s: the file holds no request", name))
	}
	if err = cmp.Or(err, binary.Write(index, binary.BigEndian, offset), entries.Flush(), index.Flush()); err != nil {
		return nil, errors.Join(err, f.entries.Close(), f.index.Close())
	}
	f.Digest, f.stride = hash.Sum(nil), strideFor(f.Count)
	return f, nil
}

// strideFor is near the golden section, and visits every place once.
func strideFor(count int) uint64 {
	stride := int64(math.Ceil(float64(count) / math.Phi))
	for new(big.Int).GCD(nil, nil, big.NewInt(stride), big.NewInt(int64(count))).Int64() != 1 {
		stride++
	}
	return uint64(stride)
}

// At returns the request for a turn below Count. The first turns are spread over the whole file, so that they
// are a fair sample even if it is sorted.
func (f *File) At(start uint64, turn int) (Request, error) {
	count := uint64(f.Count)
	high, low := bits.Mul64(f.stride, uint64(turn))
	place := (start%count + bits.Rem64(high, low, count)) % count
	var bounds [2]uint64
	err := binary.Read(io.NewSectionReader(f.index, int64(place*offsetSize), 2*offsetSize), binary.BigEndian, &bounds)
	entry := make([]byte, bounds[1]-bounds[0])
	if err == nil {
		_, err = f.entries.ReadAt(entry, int64(bounds[0]))
	}
	if err != nil {
		return Request{}, fmt.Errorf("reading the copy of a file of requests: %w", err)
	}
	label, body, _ := bytes.Cut(entry, []byte("\n"))
	return Request{string(label), body}, nil
}

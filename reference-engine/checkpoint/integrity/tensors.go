package integrity

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/manifest"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

const (
	// Beyond so many tensors it is another model, and naming them or reading both again would tell nothing more.
	mostNamedInFile   = 20
	mostLocated       = 100
	locateChunkBlocks = 1 << 14
)

// listedTensors returns the tensors that the file holds whole, as a manifest has them.
func (f *checkedFile) listedTensors() (listed []manifest.Tensor) {
	for i, tally := range f.result.Tallies {
		if tensor := f.header.Tensors[i]; tensor.End() <= f.Size {
			listed = append(listed, manifest.Tensor{Name: tensor.Name, Type: tensor.Type.String(), Shape: tensor.Shape, XXH64: fmt.Sprintf("%016x", tally.Digest)})
		}
	}
	return listed
}

// pool is the tensors of some files of the original, less those that have been compared.
type pool struct {
	tensors map[string]pooled
	// ambiguous is set if a name occurs twice.
	ambiguous bool
}

type pooled struct {
	file  *expected
	index int // in its tensors, and in those of its copy
}

func poolOf(files ...*expected) *pool {
	p := &pool{tensors: map[string]pooled{}}
	for _, file := range files {
		for i, tensor := range file.tensors {
			_, seen := p.tensors[tensor.Name]
			p.tensors[tensor.Name], p.ambiguous = pooled{file, i}, p.ambiguous || seen
		}
	}
	return p
}

func (p *pool) hasAny(file *checkedFile) bool {
	return slices.ContainsFunc(file.header.Tensors, func(tensor checkpoint.Tensor) bool { return p.tensors[tensor.Name].file != nil })
}

// compareTensors takes the file's tensors out of the pool, and reports whether all are the same.
func (c *comparison) compareTensors(file *checkedFile, from *pool, locator *locator) bool {
	before := len(c.findings)
	var extra []string
	var unnamed int64
	for i, ours := range file.listedTensors() {
		partner, found := from.tensors[ours.Name]
		if !found {
			extra = append(extra, ours.Name)
			continue
		}
		delete(from.tensors, ours.Name)
		tensor, theirs := &file.header.Tensors[i], partner.file.tensors[partner.index]
		finding := Finding{Severity: Damage, kind: ofComparison, File: file.Name, Tensor: ours.Name, Offset: tensor.Offset}
		switch {
		case ours.Type == theirs.Type && slices.Equal(ours.Shape, theirs.Shape) && ours.XXH64 == theirs.XXH64:
			continue
		case len(c.findings)-before == mostNamedInFile:
			unnamed++
			continue
		case ours.Type != theirs.Type:
			finding.Text = fmt.Sprintf("has the type %.40q in the original, which may be another quantization", theirs.Type)
		case !slices.Equal(ours.Shape, theirs.Shape):
			finding.Text = fmt.Sprintf("has shape %v, but the original has %v", ours.Shape, theirs.Shape)
		default:
			finding.Text = fmt.Sprintf("differs from the original, somewhere in the %d bytes from byte %d", tensor.Size, tensor.Offset)
			if count, first := locator.differences(file, tensor, partner); count > 0 {
				noun := map[bool]string{false: "value", true: "block"}[tensor.Type.Quantized()]
				finding.Count, finding.Offset = count, first
				finding.Text = fmt.Sprintf("differs from the original in %s, %s", counted(count, noun), firstAt(count, tensor, first))
			}
		}
		finding.Text = file.describe(tensor) + " " + finding.Text
		c.report(finding)
	}
	if unnamed > 0 {
		c.report(Finding{Severity: Damage, kind: ofComparison, File: file.Name, Count: unnamed, Text: "differs from the original in " + counted(unnamed, "more tensor")})
	}
	if len(extra) > 0 {
		c.report(Finding{
			Severity: Damage, kind: ofComparison, File: file.Name, Tensor: extra[0], Count: int64(len(extra)),
			Text: fmt.Sprintf("has %s that the original lacks, starting with %.200q", counted(len(extra), "tensor"), extra[0]),
		})
	}
	return len(c.findings) == before
}

// reportAbsentTensors is for those of the original's file that are left in the pool. It reports whether there are none.
func (c *comparison) reportAbsentTensors(name string, other *expected, left *pool) bool {
	absent := slices.DeleteFunc(slices.Clone(other.tensors), func(tensor manifest.Tensor) bool { return left.tensors[tensor.Name].file == nil })
	if len(absent) > 0 {
		c.report(Finding{
			Severity: Damage, kind: ofComparison, File: name, Tensor: absent[0].Name, Count: int64(len(absent)),
			Text: fmt.Sprintf("lacks %s of the original's %.200q, starting with %.200q", counted(len(absent), "tensor"), other.name, absent[0].Name),
		})
	}
	return len(absent) == 0
}

// locator reads the tensors that differ again, where the original is on disk.
type locator struct {
	ctx     context.Context
	located int
}

// differences counts the values or blocks that differ, and returns the offset of the first. The count is 0 if it is not known.
func (l *locator) differences(file *checkedFile, tensor *checkpoint.Tensor, partner pooled) (count, first int64) {
	other := partner.file.copy
	if other == nil || l.located == mostLocated || tensor.Type == quant.Unknown {
		return 0, 0
	}
	l.located++
	blockBytes := tensor.Type.BlockBytes()
	var readers [2]io.Reader
	var chunks [2][]byte
	for side, place := range []tensorInFile{{tensor, file}, {&other.header.Tensors[partner.index], other}} {
		handle, err := place.file.open()
		if err != nil {
			return 0, 0
		}
		defer func() { _ = handle.Close() }()
		readers[side], chunks[side] = io.NewSectionReader(handle, place.Offset, place.Size), make([]byte, locateChunkBlocks*blockBytes)
	}
	for done := int64(0); done < tensor.Size; done += int64(len(chunks[0])) {
		for side, reader := range readers {
			chunks[side] = chunks[side][:min(int64(len(chunks[side])), tensor.Size-done)]
			if _, err := io.ReadFull(reader, chunks[side]); err != nil || l.ctx.Err() != nil {
				return 0, 0
			}
		}
		if bytes.Equal(chunks[0], chunks[1]) {
			continue
		}
		for at := 0; at < len(chunks[0]); at += blockBytes {
			if !bytes.Equal(chunks[0][at:at+blockBytes], chunks[1][at:at+blockBytes]) {
				if count++; count == 1 {
					first = tensor.Offset + done + int64(at)
				}
			}
		}
	}
	return count, first
}

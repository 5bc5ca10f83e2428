package modelfiles

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

// Tensors says whether a target that answered at a time computed with the tensors of a reference's GGUF file, or
// returns "" if that cannot be known. Other formats are left out, as their servers may quantize them on loading.
func Tensors(ctx context.Context, target history.Target, at time.Time, reference history.Reference) history.Relation {
	relation := tensorsAt(ctx, servedPath(target), at, reference)
	if gjson.GetBytes(target.Settings, "adapted").Bool() {
		// The reference may have the adapter merged in, unless it is the very file that was adapted.
		return map[history.Relation]history.Relation{history.SameFiles: history.OtherFiles}[relation]
	}
	return relation
}

// tensorsAt opens only a plain file of the reference's size, since the path is the server's to choose.
func tensorsAt(ctx context.Context, served string, at time.Time, reference history.Reference) history.Relation {
	if match := ollamaBlob.FindStringSubmatch(served); match != nil && len(reference.Files) == 1 && reference.Files[0].SHA256 == match[1] {
		return history.SameFiles
	}
	ours, err := os.Stat(reference.Path)
	if theirs := unchangedGGUF(served, at); err != nil || !ours.Mode().IsRegular() || theirs.Size != ours.Size() {
		return ""
	}
	a, errA := openGGUF(served, ours.Size())
	b, errB := openGGUF(reference.Path, ours.Size())
	// A file that was only read, or is nil, has nothing to lose.
	closeBoth := func() { _, _ = a.file.Close(), b.file.Close() }
	defer closeBoth()
	defer context.AfterFunc(ctx, closeBoth)()
	switch {
	case errA != nil || errB != nil:
		return ""
	case Same(served, reference.Path):
		return history.SameFiles
	}
	return a.relationTo(b)
}

type ggufFile struct {
	file    *os.File
	tensors []checkpoint.Tensor
}

func openGGUF(path string, size int64) (g ggufFile, err error) {
	if g.file, err = os.Open(path); err != nil {
		return g, err
	}
	header, err := checkpoint.ReadHeader(g.file, size)
	if err != nil {
		return g, err
	}
	if parts, _ := header.Metadata.Int("split.count"); header.Format != checkpoint.GGUF || parts > 1 || len(header.Flaws) > 0 {
		return g, errors.New("not a whole model in one GGUF file")
	}
	g.tensors = header.Tensors
	return g, nil
}

// relationTo leaves out the metadata, which sets the forward pass and the tokenizer.
func (g ggufFile) relationTo(other ggufFile) history.Relation {
	if len(g.tensors) != len(other.tensors) {
		return history.OtherFiles
	}
	for _, tensor := range g.tensors {
		i := slices.IndexFunc(other.tensors, func(t checkpoint.Tensor) bool { return t.Name == tensor.Name && t.Type == tensor.Type })
		if i < 0 {
			return history.OtherFiles
		}
		ours, ourErr := g.hash(tensor)
		switch theirs, err := other.hash(other.tensors[i]); {
		case err != nil || ourErr != nil:
			return ""
		case ours != theirs:
			return history.OtherFiles
		}
	}
	return history.SameFiles
}

func (g ggufFile) hash(tensor checkpoint.Tensor) (string, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, io.NewSectionReader(g.file, tensor.Offset, tensor.Size))
	return string(hash.Sum(nil)), err
}

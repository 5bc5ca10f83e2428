package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/disk"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/gguf"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/safetensors"
)

// Beyond so many, a header is plain garbage.
const maxFlaws = 100

// Header describes one weight file, even a damaged one.
type Header struct {
	Format   Format
	Tensors  []Tensor // sorted by offset
	Metadata Metadata
	// Alignment is what GGUF pads each tensor to.
	Alignment int64
	// DataStart is where GGUF's header ends.
	DataStart int64
	// Flaws are what is wrong with the tensors' entries and places. Open refuses a file that has any.
	Flaws []Flaw
	// Unknown has the tensors of types that are not in the table, in the order of the header. Open refuses them too.
	Unknown []UnknownTensor

	size int64 // of the file
}

// Flaw is one thing that is wrong in a header. Tensor and Offset may be empty.
type Flaw struct {
	Err    error
	Tensor string
	Offset int64
}

// UnknownTensor is a tensor whose type has no entry in the table.
type UnknownTensor struct{ Name, TypeName string }

// weightFile is an open file and its header.
type weightFile struct {
	*Header
	path   string
	handle disk.File
}

func (h *Header) note(found Flaw) {
	if len(h.Flaws) < maxFlaws {
		h.Flaws = append(h.Flaws, found)
	}
}

func (h *Header) noteUnknown(typeName string, tensor Tensor) {
	h.Unknown = append(h.Unknown, UnknownTensor{tensor.Name, typeName})
}

func openWeightFile(path string) (*weightFile, error) {
	handle, size, err := disk.OpenRegular(path)
	if err != nil {
		return nil, disk.InFile(path, err)
	}
	return newWeightFile(path, handle, size)
}

// newWeightFile takes over handle, which it closes on failure.
func newWeightFile(path string, handle disk.File, size int64) (*weightFile, error) {
	header, err := ReadHeader(handle, size)
	file := &weightFile{header, path, handle}
	switch {
	case err != nil:
	case len(file.Unknown) > 0:
		err = unsupported{fmt.Errorf("tensor %.200q has the unknown %s", file.Unknown[0].Name, file.Unknown[0].TypeName)}
	case len(file.Flaws) > 0:
		err = file.Flaws[0].Err
	}
	if err != nil {
		_ = handle.Close() // Nothing was written, and err says more.
		return nil, disk.InFile(path, err)
	}
	for i := range file.Tensors {
		file.Tensors[i].File = path
	}
	return file, nil
}

// ReadHeader fails only if nothing can be made of a file. IsDamage sorts its errors.
func ReadHeader(file io.ReaderAt, size int64) (*Header, error) {
	start, err := disk.ReadStart(file)
	if err != nil {
		return nil, err
	}
	h := &Header{size: size}
	if h.Format, err = DetectFormat(start); err != nil {
		return nil, err
	}
	if h.Format == GGUF {
		return h, h.readGGUF(file)
	}
	return h, h.readSafetensors(file)
}

// DetectFormat goes by content, because Ollama's blobs and the hub cache's
// have no extension.
func DetectFormat(start []byte) (Format, error) {
	if err := disk.FailedDownload(start); err != nil {
		return "", err
	}
	switch {
	case bytes.HasPrefix(start, []byte(gguf.Magic)):
		return GGUF, nil
	case safetensors.Recognize(start):
		return Safetensors, nil
	case len(start) == 0:
		return "", errors.New("the file is empty")
	case len(start) <= 8:
		return "", fmt.Errorf("the file is truncated: it has only %d bytes", len(start))
	case bytes.Count(start, []byte{0}) == len(start):
		return "", errors.New("the file begins with zeros, as an unfinished download does; download it again")
	case bytes.HasPrefix(start, []byte("PK\x03\x04")), bytes.HasPrefix(start, []byte("\x80\x02")):
		return "", unsupported{errors.New("a zip archive or PyTorch pickle, which is not supported; convert it to safetensors or GGUF")}
	}
	return "", fmt.Errorf("neither GGUF nor safetensors: the file begins with %.48q", start)
}

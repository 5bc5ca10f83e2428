// Package manifest reads and writes lists of what a checkpoint's files should hold: our own, which goes down to the
// tensor, and those of sha256sum. docs/formats.md describes the format.
package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/disk"
)

// Format is the version of the manifests that Write makes.
const Format = 1

var (
	sha256Pattern = regexp.MustCompile(`^[0-9a-f]{64}$`)
	xxh64Pattern  = regexp.MustCompile(`^[0-9a-f]{16}$`)
)

// File is one listed file.
type File struct {
	// Name is slash-separated. It is empty for a checksum that names no file.
	Name string `json:"name"`
	// Size is nil in a list of sha256sum.
	Size    *int64   `json:"size"`
	SHA256  string   `json:"sha256"`
	Tensors []Tensor `json:"tensors,omitempty"`
}

// Tensor is one tensor of a file.
type Tensor struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	Shape []int  `json:"shape"`
	XXH64 string `json:"xxh64"`
}

// Parse reads a manifest or a list of sha256sum, and reports which it was.
func Parse(data []byte) (files []File, ours bool, err error) {
	data = disk.AsText(data)
	if ours = bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")); ours {
		files, err = parseJSON(data)
	} else {
		files, err = parseSums(data)
	}
	if err != nil {
		return nil, false, err
	}
	if len(files) == 0 {
		return nil, false, errors.New("it lists no files")
	}
	sums := map[string]string{}
	for _, file := range files {
		if sum, seen := sums[file.Name]; seen && sum != file.SHA256 {
			return nil, false, fmt.Errorf("it gives two hashes for %.200q", file.Name)
		}
		sums[file.Name] = file.SHA256
	}
	return files, ours, nil
}

func parseJSON(data []byte) ([]File, error) {
	var document struct {
		Format int    `json:"format"`
		Files  []File `json:"files"`
	}
	// Even if a field has changed type, the rest is read, the format included.
	err := json.Unmarshal(data, &document)
	syntax, _ := errors.AsType[*json.SyntaxError](err)
	switch {
	case syntax != nil:
		return nil, fmt.Errorf("line %d: %w", bytes.Count(data[:syntax.Offset], []byte("\n"))+1, err)
	case document.Format > Format:
		return nil, fmt.Errorf("manifest format %d is newer than this inferdiff, which reads format %d", document.Format, Format)
	case document.Format < 1:
		return nil, errors.New(`it is JSON without a "format" number, so not a manifest`)
	case err != nil:
		return nil, err
	}
	for i, file := range document.Files {
		if file.Name == "" || file.Size == nil || *file.Size < 0 || !sha256Pattern.MatchString(file.SHA256) {
			return nil, fmt.Errorf("file %d (%.200q) needs a name, a size, and a sha256 of 64 lower-case hexadecimal digits", i+1, file.Name)
		}
		for j, tensor := range file.Tensors {
			if tensor.Type == "" || tensor.Shape == nil || !xxh64Pattern.MatchString(tensor.XXH64) {
				return nil, fmt.Errorf("tensor %d of %.200q needs a type, a shape, and an xxh64 of 16 lower-case hexadecimal digits", j+1, file.Name)
			}
		}
	}
	return document.Files, nil
}

// Write puts each tensor on a line of its own, so that diff can compare two manifests.
func Write(w io.Writer, files []File) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, `{"format": %d, "files": [`, Format)
	for i, file := range files {
		name, _ := json.Marshal(file.Name) // Neither this nor a Tensor can fail.
		fmt.Fprintf(out, "%s\n {\"name\": %s, \"size\": %d, \"sha256\": %q", comma(i), name, *file.Size, file.SHA256)
		if len(file.Tensors) > 0 {
			fmt.Fprint(out, `, "tensors": [`)
			for j, tensor := range file.Tensors {
				line, _ := json.Marshal(tensor)
				fmt.Fprintf(out, "%s\n  %s", comma(j), line)
			}
			fmt.Fprint(out, "\n ]")
		}
		fmt.Fprint(out, "}")
	}
	fmt.Fprint(out, "\n]}\n")
	return out.Flush()
}

func comma(index int) string {
	if index == 0 {
		return ""
	}
	return ","
}

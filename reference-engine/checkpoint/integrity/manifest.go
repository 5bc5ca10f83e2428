package integrity

import (
	"bytes"
	"fmt"
	"regexp"

	"github.com/inferdiff/inferdiff/internal/system/output"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/hub"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/disk"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/manifest"
)

var manifestKind = output.Kind{Name: "a manifest", Start: regexp.MustCompile(`^\s*\{\s*"format":\s*\d+,\s*"files":`)}

// checkManifestPath makes sure that a manifest can be written, and would replace nothing but an older one.
func checkManifestPath(path, against string) error {
	switch {
	case path == "":
		return nil
	case against != "" && output.Replaces(path) && output.Same(path, against):
		return fmt.Errorf("the manifest would replace %s, which the files are compared with; name another file", path)
	}
	return output.File{Path: path, Kind: manifestKind}.Check()
}

// writeManifest replaces the file at path whole.
func (s *checker) writeManifest(path string) error {
	var files []manifest.File
	for _, file := range s.files {
		if file.failure == nil {
			files = append(files, manifest.File{Name: file.Name, Size: &file.Size, SHA256: file.SHA256, Tensors: file.listedTensors()})
		}
	}
	var text bytes.Buffer
	err := manifest.Write(&text, files)
	if err == nil {
		err = output.File{Path: path, Kind: manifestKind}.Write(text.Bytes())
	}
	if err != nil {
		return hub.Unavailable(fmt.Errorf("cannot write the manifest %w", disk.InFile(path, err)))
	}
	return nil
}

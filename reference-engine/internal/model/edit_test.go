package model_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

// The functions in this file return the path of an altered copy of a tiny model.

func copyOf(weights string) string {
	GinkgoHelper()
	folder := GinkgoT().TempDir()
	Expect(os.CopyFS(folder, os.DirFS(tiny(filepath.Dir(weights))))).To(Succeed())
	return filepath.Join(folder, filepath.Base(weights))
}

func editFile(path string, edit func(content []byte) []byte) {
	GinkgoHelper()
	content, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	Expect(os.WriteFile(path, edit(content), 0o600)).To(Succeed())
}

// withConfig overlays config.json with the keys of a JSON object.
func withConfig(name, changes string) string {
	GinkgoHelper()
	folder := copyOf(name + "/safetensors")
	editFile(filepath.Join(folder, "config.json"), func(content []byte) []byte {
		var config map[string]any
		Expect(json.Unmarshal(content, &config)).To(Succeed())
		Expect(json.Unmarshal([]byte(changes), &config)).To(Succeed())
		content, err := json.Marshal(config)
		Expect(err).NotTo(HaveOccurred())
		return content
	})
	return folder
}

func ggufString(text string) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...)
}

func ggufPair(key string, value any) []byte {
	GinkgoHelper()
	var kind uint32
	switch typed := value.(type) {
	case uint32:
		kind = 4
	case float32:
		kind = 6
	case bool:
		kind = 7
	case string:
		kind, value = 8, ggufString(typed)
	case []int32:
		kind, value = 9, append([]int32{5, int32(len(typed)), 0}, typed...) // the elements' type, and a 64-bit length
	}
	pair, err := binary.Append(binary.LittleEndian.AppendUint32(ggufString(key), kind), binary.LittleEndian, value)
	Expect(err).NotTo(HaveOccurred())
	return pair
}

// withMetadata sets a GGUF key, or removes it if value is nil.
func withMetadata(name, key string, value any) string {
	GinkgoHelper()
	return setMetadata(copyOf(name+"/model.gguf"), key, value)
}

func setMetadata(path, key string, value any) string {
	GinkgoHelper()
	const countOffset, headerSize, alignment = 16, 24, 32
	editFile(path, func(content []byte) []byte {
		content = bytes.Replace(content, ggufString(key), ggufString("x"+key[1:]), 1)
		if value == nil {
			return content
		}
		pair := ggufPair(key, value)
		padding := alignment - (len(pair)+len(ggufPair("padding."+key, "")))%alignment
		content[countOffset] += 2
		return slices.Insert(content, headerSize, append(pair, ggufPair("padding."+key, strings.Repeat(" ", padding))...)...)
	})
	return path
}

// withTensorType relabels a GGUF matrix, given GGML's number for a type.
func withTensorType(name, tensor string, kind byte) string {
	GinkgoHelper()
	path := copyOf(name + "/model.gguf")
	editFile(path, func(content []byte) []byte {
		const rankAndShape = 4 + 2*8
		content[bytes.Index(content, ggufString(tensor))+len(ggufString(tensor))+rankAndShape] = kind
		return content
	})
	return path
}

func findTensor(path, name string) (checkpoint.Tensor, []byte) {
	GinkgoHelper()
	source, err := checkpoint.Open(path)
	Expect(err).NotTo(HaveOccurred())
	defer func() { Expect(source.Close()).To(Succeed()) }()
	tensor, present := source.Tensor(name)
	Expect(present).To(BeTrue(), name)
	data, err := io.ReadAll(source.Reader(tensor))
	Expect(err).NotTo(HaveOccurred())
	return tensor, data
}

// withHalfword overwrites two bytes of a tensor, at an offset from the start of its last block.
func withHalfword(weights, name string, offset int, value uint16) (string, checkpoint.Tensor) {
	GinkgoHelper()
	path := copyOf(weights)
	tensor, _ := findTensor(path, name)
	editFile(tensor.File, func(content []byte) []byte {
		binary.LittleEndian.PutUint16(content[int(tensor.Offset+tensor.Size)-tensor.Type.BlockBytes()+offset:], value)
		return content
	})
	return path, tensor
}

// withCopiedTensor adds a tensor that repeats another, but for a change to its last byte.
func withCopiedTensor(name, original, duplicate string, change byte) string {
	GinkgoHelper()
	folder := copyOf(name + "/safetensors")
	tensor, data := findTensor(folder, original)
	data[len(data)-1] ^= change
	editFile(tensor.File, func(content []byte) []byte {
		body := content[8+binary.LittleEndian.Uint64(content):]
		var entries map[string]any
		Expect(json.Unmarshal(content[8:len(content)-len(body)], &entries)).To(Succeed())
		entries[duplicate] = map[string]any{
			"dtype": tensor.Type.String(), "shape": tensor.Shape, "data_offsets": []int{len(body), len(body) + len(data)},
		}
		header, err := json.Marshal(entries)
		Expect(err).NotTo(HaveOccurred())
		return slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header, body, data)
	})
	return folder
}

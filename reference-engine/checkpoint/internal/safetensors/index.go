package safetensors

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/disk"
)

// Index maps the name of each tensor to the shard that holds it.
type Index map[string]string

// ParseIndex reads a model.safetensors.index.json file. The shard names that
// it returns all stay inside the index's folder.
func ParseIndex(data []byte) (Index, error) {
	index := Index{}
	decoder := json.NewDecoder(bytes.NewReader(data))
	err := readDocument(decoder, func(key string) error {
		if key != "weight_map" {
			return decoder.Decode(new(json.RawMessage))
		}
		return readObject(decoder, func(tensor string) error {
			token, err := decoder.Token()
			if err != nil {
				return err
			}
			shard, _ := token.(string)
			if !filepath.IsLocal(shard) {
				return fmt.Errorf("tensor %.200q is mapped to %.200q, which is not a file in the same folder", tensor, shard)
			}
			index[tensor] = path.Clean(shard)
			return nil
		})
	})
	if err == nil && len(index) == 0 {
		err = errors.New("its weight_map is missing or empty")
	}
	if err != nil {
		return nil, fmt.Errorf("invalid safetensors index: %w", err)
	}
	return index, nil
}

// Shards returns the names of the shards, sorted.
func (index Index) Shards() []string {
	return slices.Compact(slices.Sorted(maps.Values(index)))
}

// ReadIndex reads the index at path.
func ReadIndex(path string) (Index, error) {
	data, err := disk.ReadText(path)
	if err != nil {
		return nil, err
	}
	index, err := ParseIndex(data)
	if err != nil {
		return nil, disk.InFile(path, err)
	}
	return index, nil
}

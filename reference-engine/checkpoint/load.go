package checkpoint

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/disk"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/filenames"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/safetensors"
)

// MaxShards is the most files that a checkpoint may have.
const MaxShards = 4096

// load opens the checkpoint that the file entry belongs to.
func (c *Checkpoint) load(entry string) error {
	name := filepath.Base(entry)
	indexName := filenames.IndexOfShard(name)
	if strings.HasSuffix(name, filenames.IndexSuffix) {
		indexName = name
	}
	if indexPath := filepath.Join(c.folder, indexName); indexName != "" && disk.Exists(indexPath) {
		index, err := safetensors.ReadIndex(indexPath)
		if err != nil {
			return err
		}
		// An index that does not name this shard describes other weights.
		if shards := index.Shards(); name == indexName || slices.Contains(shards, name) {
			if err := c.loadShards(shards); err != nil {
				return err
			}
			return c.checkIndex(indexPath, index)
		}
	}
	return c.loadShards(filenames.Shards(name))
}

// loadShards opens files in the checkpoint's folder as one checkpoint.
func (c *Checkpoint) loadShards(names []string) error {
	if len(names) > MaxShards {
		return disk.InFile(c.path, fmt.Errorf("shard count %d is over the limit of %d", len(names), MaxShards))
	}
	var missing []string
	for _, name := range names {
		if !disk.Exists(filepath.Join(c.folder, name)) {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return disk.InFile(c.folder, fmt.Errorf("%d of %d shards missing: %s", len(missing), len(names), filenames.QuoteList(missing)))
	}
	for _, name := range names {
		file, err := openWeightFile(filepath.Join(c.folder, name))
		if err != nil {
			return err
		}
		if err := c.add(file); err != nil {
			return disk.InFile(file.path, err)
		}
	}
	if c.format == GGUF {
		headers := make([]*Header, len(c.files))
		for i, file := range c.files {
			headers[i] = file.Header
		}
		if part, err := CheckSplit(headers); err != nil {
			return disk.InFile(c.files[part].path, err)
		}
	}
	return nil
}

// add takes over an open file. The first one sets the format and metadata.
func (c *Checkpoint) add(file *weightFile) error {
	if len(c.files) == 0 {
		c.format, c.metadata = file.Format, file.Metadata
	}
	c.files = append(c.files, file)
	if file.Format != c.format {
		return fmt.Errorf("a %s file among %s shards", file.Format, c.format)
	}
	for _, tensor := range file.Tensors {
		if earlier, seen := c.Tensor(tensor.Name); seen && earlier.File == tensor.File {
			return fmt.Errorf("tensor %.200q appears twice", tensor.Name)
		} else if seen {
			return fmt.Errorf("tensor %.200q appears twice, here and in %q", tensor.Name, filepath.Base(earlier.File))
		}
		c.byName[tensor.Name] = len(c.tensors)
		c.tensors = append(c.tensors, tensor)
	}
	return nil
}

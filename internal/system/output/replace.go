//go:build !windows

package output

import (
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Replace puts a file of our own at path, whatever is there. A reader finds the old one or the new one, never a part.
func Replace(path string, data []byte) error {
	// Made beside its place, the file gets that folder's group and access list.
	return renameio.WriteFile(path, data, 0o666, renameio.WithTempDir(filepath.Dir(path)))
}

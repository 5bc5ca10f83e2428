package config

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// Trust notes that the user has named a file themselves. It can launch commands and send keys, so the
// word of a stored run, which may come from anyone, is not enough to read one.
func Trust(path string) {
	// Without the note, the user is asked to name the file again.
	if note, err := noteOf(path); err == nil && os.MkdirAll(filepath.Dir(note), 0o700) == nil {
		_ = os.WriteFile(note, nil, 0o600)
	}
}

// Trusted reports whether the user has named the file before, on this machine.
func Trusted(path string) bool {
	note, err := noteOf(path)
	return err == nil && exists(note)
}

func noteOf(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	if path, err = filepath.Abs(path); err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "inferdiff", "trusted-configs", fmt.Sprintf("%x", sha256.Sum256([]byte(path)))), err
}

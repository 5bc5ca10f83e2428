package output

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Resolve returns the absolute path, free of links, at which a file is or would be made.
func Resolve(path string) string {
	const separator = string(filepath.Separator)
	// Joining would clean the path, and so take ".." back over a link.
	if working, err := os.Getwd(); err == nil && !filepath.IsAbs(path) {
		path = working + separator + path
	}
	resolved, err := filepath.EvalSymlinks(path)
	folder, name := filepath.Split(strings.TrimRight(path, separator))
	if err == nil {
		return resolved
	} else if !errors.Is(err, fs.ErrNotExist) || folder == "" {
		return path
	}
	// A link to a file that is yet to be made.
	if target, err := os.Readlink(folder + name); err == nil && filepath.IsAbs(target) {
		return Resolve(target)
	} else if err == nil {
		return Resolve(folder + target)
	}
	return filepath.Join(Resolve(folder), name)
}

// Same reports whether two paths lead to one file, here or on a file system that ignores case.
func Same(a, b string) bool {
	one, _ := os.Stat(a) // One that is not there is the same as none.
	other, _ := os.Stat(b)
	rest, within := Within(a, b)
	return os.SameFile(one, other) || within && rest == ""
}

// Within reports whether path is folder or lies below it, and returns the rest of it, in lower case and with slashes.
func Within(folder, path string) (rest string, _ bool) {
	names := func(path string) []string {
		return strings.FieldsFunc(strings.ToLower(Resolve(path)), func(r rune) bool { return r == filepath.Separator })
	}
	outer, inner := names(folder), names(path)
	if len(inner) < len(outer) || !slices.Equal(inner[:len(outer)], outer) {
		return "", false
	}
	return strings.Join(inner[len(outer):], "/"), true
}

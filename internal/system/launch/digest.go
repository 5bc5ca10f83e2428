package launch

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	// writtenByServer matches where a command line sends its output, which changes with each start.
	writtenByServer = regexp.MustCompile(`>+\s*\S+|\S+\.(log|pid)\b`)
	betweenPaths    = regexp.MustCompile("[\\s'\"`=;&|()<]+")
)

// Digest changes with the command, with the variables that it is given or names, and with the size and time of the
// files that it names: the program, the libraries beside it, the weights. The rest of the environment is left out,
// since a scheduler changes it. The digest is too short to give away a password among them.
func (c Command) Digest() string {
	inherited, values := os.Environ(), map[string]string{}
	told := slices.Clone(c.Words)
	for _, setting := range c.Env {
		name, value, _ := strings.Cut(setting, "=")
		if values[name] = value; !slices.Contains(inherited, setting) {
			told = append(told, setting)
		}
	}
	text := os.Expand(strings.Join(told, "\n"), func(expansion string) string {
		name, fallback, _ := strings.Cut(expansion, ":-")
		if value := values[name]; value != "" {
			return value
		}
		return fallback
	})
	hash := sha256.New()
	fmt.Fprintln(hash, told, text)
	for _, word := range slices.Concat(c.Words, betweenPaths.Split(writtenByServer.ReplaceAllString(text, ""), -1)) {
		for _, path := range c.filesNamed(word, values["PATH"]) {
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && !writtenByServer.MatchString(word) {
				fmt.Fprintln(hash, info.Size(), info.ModTime().UnixNano())
			}
		}
	}
	return hex.EncodeToString(hash.Sum(nil)[:2])
}

// filesNamed returns the paths that a word may stand for, and the libraries beside each that is a program.
func (c Command) filesNamed(word, searchPath string) (paths []string) {
	folders := []string{""}
	if !strings.Contains(word, "/") {
		folders = append(folders, filepath.SplitList(searchPath)...)
	}
	for _, folder := range folders {
		path := filepath.Join(folder, word)
		if !filepath.IsAbs(path) {
			path = filepath.Join(c.Dir, path)
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			for _, pattern := range []string{"lib*.so*", "lib*.dylib"} {
				libraries, _ := filepath.Glob(filepath.Join(filepath.Dir(path), pattern)) // An odd folder's name matches none.
				paths = append(paths, libraries...)
			}
		}
		paths = append(paths, path)
	}
	return paths
}

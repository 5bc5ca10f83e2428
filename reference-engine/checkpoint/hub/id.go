package hub

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/filenames"
)

const repositoryPart = `(\w(?:[\w.-]{0,94}\w)?)`

// hubIDPattern matches owner/name[/file.gguf][:quantization][@revision], with
// the last two in either order.
var hubIDPattern = regexp.MustCompile(`^((?:https://)?(?:hf\.co|huggingface\.co)/)?` +
	repositoryPart + `/` + repositoryPart + `(?:/([^@:]+(?i:\.gguf)))?(?::([\w.-]+))?(?:@([^@:]+))?(?::([\w.-]+))?$`)

// ID names weights on the hub. File and quantization may be empty.
type ID struct {
	repository Repository
	revision   string
	// revisionGiven is false where revision is only the default.
	revisionGiven bool
	file          string
	quantization  string
}

// ParseID reads a name that is missing on disk, as the error missing says.
// When in doubt it returns that error, so that a mistyped path is not sent to
// the hub.
func ParseID(name string, missing error) (ID, error) {
	match := hubIDPattern.FindStringSubmatch(name)
	if match == nil {
		if !strings.ContainsAny(name, `/\`) && !hasFileExtension(name) {
			missing = fmt.Errorf("%w (a hub id has the form owner/name)", missing)
		}
		return ID{}, missing
	}
	prefix, revision := match[1], match[6]
	id := ID{
		repository:    Repository{Owner: match[2], Name: match[3]},
		revision:      cmp.Or(revision, "main"),
		revisionGiven: revision != "",
		file:          match[4],
		quantization:  cmp.Or(match[5], match[7]),
	}
	if prefix == "" && revision == "" && id.quantization == "" {
		if id.file == "" && hasFileExtension(name) {
			return ID{}, missing
		}
		if info, err := os.Stat(id.repository.Owner); err == nil && info.IsDir() {
			return ID{}, fmt.Errorf("%w (%q is a folder here; if you mean the hub, write %q)",
				missing, id.repository.Owner, "hf.co/"+name)
		}
	}
	switch {
	case !IsSafeName(id.revision):
		return ID{}, fmt.Errorf("%q is not a valid revision", id.revision)
	case id.file != "" && id.quantization != "", match[5] != "" && match[7] != "":
		return ID{}, errors.New("name one GGUF file or one quantization, not both")
	}
	return id, nil
}

func hasFileExtension(name string) bool {
	extensions := []string{".gguf", filenames.SafetensorsSuffix, ".json", ".bin", ".pt", ".pth"}
	return slices.Contains(extensions, strings.ToLower(path.Ext(name)))
}

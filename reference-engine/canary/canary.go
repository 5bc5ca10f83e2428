// Package canary holds the tiny models that are part of the program: the canary, the smaller one that drafts for it, and
// a hybrid with experts and an MTP head. Importing the package lets checkpoint, and so the engine, open them by name.
package canary

import (
	"embed"
	"io/fs"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

// The names that stand for the embedded models wherever weights are named.
const (
	Name       = "canary"
	DraftName  = "canary-draft"
	HybridName = "canary-hybrid"
)

//go:embed model draft hybrid
var folders embed.FS

func init() {
	checkpoint.Embed(Name, Model())
	checkpoint.Embed(DraftName, Draft())
	checkpoint.Embed(HybridName, Hybrid())
}

// Model returns the canary's Hugging Face folder.
func Model() fs.FS { return folder("model") }

// Draft returns the Hugging Face folder of the canary's draft model.
func Draft() fs.FS { return folder("draft") }

// Hybrid returns the Hugging Face folder of the canary in Qwen3.5's architecture.
func Hybrid() fs.FS { return folder("hybrid") }

func folder(name string) fs.FS {
	sub, _ := fs.Sub(folders, name) // It fails only for a malformed name.
	return sub
}

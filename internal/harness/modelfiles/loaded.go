package modelfiles

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

// servedPath falls back on the model's id, which is the path on servers that have no other name for it.
func servedPath(target history.Target) string {
	return cmp.Or(gjson.GetBytes(target.Settings, "model_path").Str, gjson.GetBytes(target.Settings, "id").Str)
}

// Loaded has a server's GGUF file only if that is here, as it was when the server answered, and has no adapter.
func Loaded(server history.Target, at time.Time) history.Loaded {
	loaded := history.Loaded{TemplateDigest: server.TemplateDigest}
	if !gjson.GetBytes(server.Settings, "adapted").Bool() {
		loaded.GGUF = unchangedGGUF(servedPath(server), at)
	}
	return loaded
}

// unchangedGGUF takes nothing but a plain file with a model in it, since the path is the server's to choose.
func unchangedGGUF(path string, since time.Time) history.File {
	info, err := os.Stat(path)
	if err != nil || !filepath.IsAbs(path) || !info.Mode().IsRegular() || info.ModTime().After(since) {
		return history.File{}
	}
	g, err := openGGUF(path, info.Size())
	if _ = g.file.Close(); err != nil { // It was only read, or is nil.
		return history.File{}
	}
	return history.File{Name: path, Size: info.Size()}
}

// Portable names a file of Loaded by its content, and leaves out the folder. It returns none if the file cannot be read.
func Portable(file history.File) history.File {
	if file.SHA256 != "" || file.Name == "" {
		return file
	}
	hash, err := hashOf(context.Background(), file.Name, file.Size)
	if err != nil {
		return history.File{}
	}
	return history.File{Name: filepath.Base(file.Name), Size: file.Size, SHA256: hash}
}

// Find returns the path of a reference server's GGUF file, or "". One that is known by its hash is looked for in the
// file of a target that answered at a time, and beside it. replaced says that the target's is another of the same size.
func Find(ctx context.Context, file history.File, target history.Target, at time.Time) (path string, replaced bool) {
	if file.SHA256 == "" {
		return unchangedGGUF(file.Name, at).Name, false
	}
	served := servedPath(target)
	for _, path := range []string{served, filepath.Join(filepath.Dir(served), filepath.Base(file.Name))} {
		if found := unchangedGGUF(path, at); found.Name == "" || found.Size != file.Size || replaced && path == served {
			continue
		}
		hash, err := hashOf(ctx, path, file.Size)
		if hash == file.SHA256 {
			return path, replaced
		}
		replaced = replaced || err == nil && path == served
	}
	return "", replaced
}

// TemplateDigest is that which a server would show for the chat templates of a GGUF file, or "".
func TemplateDigest(path string) string {
	model, err := checkpoint.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = model.Close() }() // It was only read.
	template, _ := model.Metadata().String("tokenizer.chat_template")
	forTools, _ := model.Metadata().String("tokenizer.chat_template.tool_use")
	return history.DigestTemplate(template + forTools)
}

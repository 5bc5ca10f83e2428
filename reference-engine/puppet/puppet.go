// Package puppet makes a model that says exactly what its prompt spells out, under another model's tokenizer and chat
// template. Package script writes such prompts. Importing the package lets checkpoint open the built-in puppet by name.
package puppet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"testing/fstest"

	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/chat"
	"github.com/inferdiff/inferdiff/reference-engine/internal/convert"
	"github.com/inferdiff/inferdiff/reference-engine/internal/export"
	"github.com/inferdiff/inferdiff/reference-engine/internal/script"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

// Name stands for the built-in puppet, which has the canary's tokenizer and template, wherever weights are named.
const Name = "puppet"

// Where Export puts the files that servers are pointed at.
const (
	GGUFPath      = "puppet.gguf"
	ModelfilePath = "Modelfile"
)

type object = map[string]any

// Puppet is one that has been made, in memory.
type Puppet struct {
	// Files are a Hugging Face folder, a GGUF file and a Modelfile, by slash-separated path.
	Files map[string][]byte
	// Family names the template's way of writing calls, and is "" if that is unknown.
	Family string
	// Ends are the markers that end a turn, and Added those that the tokenizer lacked.
	Ends, Added []string
	// Changes say where the tokenizer departs from the model's, in both formats.
	Changes []string

	family family
}

// New makes the puppet of a model. A template that is not empty takes the place of the model's own.
func New(ctx context.Context, model checkpoint.Text, template string) (*Puppet, error) {
	if model.Unreadable != nil {
		return nil, model.Unreadable
	}
	tokens, err := tokenizer.ReadPortable(model.Checkpoint)
	if err != nil {
		return nil, err
	}
	if first, isPuppet := tokens.Whole(script.Word(0, 0)); isPuppet {
		tokens.Spellings, tokens.Kinds = tokens.Spellings[:first], tokens.Kinds[:first]
	}
	borrowed, withTools := template != "", ""
	if !borrowed {
		if template, withTools, err = chat.Source(model.Checkpoint); errors.Is(err, chat.ErrNoTemplate) {
			return nil, fmt.Errorf("%w, so name one with --template", err)
		} else if err != nil {
			return nil, err
		}
	}
	f := familyOf(template + withTools)
	p := &Puppet{Files: map[string][]byte{"chat_template.jinja": []byte(template)}, Family: f.name, Changes: tokens.Changes, family: f}
	if withTools != "" {
		p.Files["additional_chat_templates/tool_use.jinja"] = []byte(withTools)
	}
	if borrowed {
		p.Added = f.addMarkers(tokens, template)
	}
	f.keepVisible(tokens)

	compiled, err := p.loadTemplate(tokens)
	if err != nil {
		return nil, err
	}
	if err := checkCalls(ctx, compiled); err != nil {
		return nil, err
	}
	if p.Ends, err = f.findEnds(ctx, tokens, compiled); err != nil {
		return nil, err
	}
	p.Files[ModelfilePath] = []byte(f.modelfile(template, findSuffix(ctx, compiled)))
	p.setEnds(tokens)
	if borrowed || tokens.Named["eos_token"] == "" {
		tokens.Named["eos_token"] = p.Ends[0]
	}

	layout := script.New(len(tokens.Spellings), tokens.Stops[0])
	if layout.Base() > script.MaxBase {
		return nil, fmt.Errorf("the tokenizer has %d tokens, and a puppet takes at most %d", layout.Sayable, script.MaxBase*script.MaxBase)
	}
	for _, word := range layout.Words() {
		tokens.Spellings, tokens.Kinds = append(tokens.Spellings, word), append(tokens.Kinds, tokenizer.Added)
	}
	return p, errors.Join(p.addTokenizer(tokens), p.addNetwork(tokens, layout))
}

// loadTemplate loads it and the tokenizer as the engine will.
func (p *Puppet) loadTemplate(tokens *tokenizer.Portable) (*chat.Template, error) {
	if err := p.addTokenizer(tokens); err != nil {
		return nil, err
	}
	source := checkpoint.TextFS(Name, p.folder()).Checkpoint
	loaded, err := tokenizer.Load(source)
	if err != nil {
		return nil, err
	}
	return chat.Load(source, loaded)
}

// setEnds puts them before the tokenizer's other stop tokens, since GGUF has room for only a few.
func (p *Puppet) setEnds(tokens *tokenizer.Portable) {
	var ends []int32
	for _, marker := range p.Ends {
		if _, present := tokens.Whole(marker); !present {
			p.Added = append(p.Added, marker)
		}
		ends = append(ends, tokens.Set(marker, tokenizer.Control))
	}
	tokens.Stops = slices.Concat(ends, slices.DeleteFunc(tokens.Stops, func(id int32) bool { return slices.Contains(ends, id) }))
}

func (p *Puppet) addTokenizer(tokens *tokenizer.Portable) (err error) {
	settings := tokens.Settings()
	settings["model_max_length"] = contextLength
	if p.family.mlx != "" {
		settings["tool_parser_type"] = p.family.mlx
	}
	p.Files["tokenizer.json"], err = tokens.JSON()
	return errors.Join(err, p.addJSON("tokenizer_config.json", settings))
}

func (p *Puppet) addNetwork(tokens *tokenizer.Portable, layout *script.Puppet) (err error) {
	// For a key that is absent, transformers would take Llama 2's token.
	config, generation := networkSettings(), object{"eos_token_id": tokens.Stops}
	config["vocab_size"], config["eos_token_id"], config["bos_token_id"] = len(tokens.Spellings), tokens.Stops, nil
	if id, named := tokens.NamedID("bos_token"); named {
		config["bos_token_id"] = id
	}
	config[script.Setting] = layout.Settings()
	p.Files["model.safetensors"] = weights(layout)
	if err := errors.Join(p.addJSON("config.json", config), p.addJSON("generation_config.json", generation)); err != nil {
		return err
	}

	source, err := checkpoint.OpenFS(Name, p.folder())
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }() // It is only read.
	options := convert.Options{Name: Name, Tokenizer: tokens, Integers: map[string]int{}}
	for key, value := range layout.Settings() {
		options.Integers[script.Setting+"."+key] = value
	}
	p.Files[GGUFPath], err = convert.ToGGUF(source, options)
	return err
}

func (p *Puppet) addJSON(name string, content object) error {
	text, err := json.MarshalIndent(content, "", "  ")
	p.Files[name] = append(text, '\n')
	return err
}

func (p *Puppet) folder() fs.FS {
	folder := fstest.MapFS{}
	for name, content := range p.Files {
		folder[name] = &fstest.MapFile{Data: content}
	}
	return folder
}

// Export writes the files to dir. It leaves alone a file that is already right, and writes nothing if one differs.
func (p *Puppet) Export(dir string) error { return export.Write(dir, p.Files) }

func init() {
	checkpoint.Embed(Name, lazyFolder(sync.OnceValues(func() (fs.FS, error) {
		p, err := New(context.Background(), checkpoint.TextFS(canary.Name, canary.Model()), "")
		if err != nil {
			return nil, err
		}
		return p.folder(), nil
	})))
}

// lazyFolder is made when a file of it is first opened.
type lazyFolder func() (fs.FS, error)

func (l lazyFolder) Open(name string) (fs.File, error) {
	folder, err := l()
	if err != nil {
		return nil, err
	}
	return folder.Open(name)
}

// Package miniature makes a small model of random weights, with another model's architecture, tokenizer and template.
package miniature

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"testing/fstest"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/convert"
	"github.com/inferdiff/inferdiff/reference-engine/internal/export"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

// GGUFPath is where Export puts the GGUF file.
const GGUFPath = "miniature.gguf"

// mark is the setting by which Is knows a miniature, in both formats.
const mark = "inferdiff_miniature"

// Miniature is one that has been made, in memory.
type Miniature struct {
	// Files are a Hugging Face folder and a GGUF file, by slash-separated path.
	Files map[string][]byte
	// NoGGUF says why there is no GGUF file, and is nil if there is one.
	NoGGUF error
	// Changes are sentences on where it departs from the model, other than in size.
	Changes []string

	Architecture                         string
	Layers, Width, Tokens, ContextLength int
}

// New makes the miniature of a model. The same model and seed give the same bytes.
func New(ctx context.Context, original checkpoint.Text, seed uint64) (*Miniature, error) {
	if original.Unreadable != nil {
		return nil, original.Unreadable
	}
	if original.Format() == checkpoint.GGUF {
		return nil, errors.New("a GGUF file has no config.json, so name the model's hub id or its folder")
	}
	config, err := original.ReadFile("config.json")
	if err != nil {
		return nil, err
	}
	s, err := readSettings(config)
	if err != nil {
		return nil, err
	}
	m := &Miniature{Files: map[string][]byte{}}
	tokens, err := m.addText(original.Checkpoint)
	if err != nil {
		return nil, err
	}
	words, err := chooseWords(tokens)
	if err != nil {
		return nil, err
	}
	if s.hadHead {
		m.Changes = append(m.Changes, "It has no MTP head, since a random one's drafts would all be rejected")
	}
	s.setTokens(tokens)
	tied := s.text["tie_word_embeddings"]
	network, err := s.shrink()
	if err != nil {
		return nil, err
	}
	if tied != network.TiedOutput {
		m.Changes = append(m.Changes, "Its embedding is also its output layer, to keep it small")
	}
	m.Architecture, m.Layers, m.Width, m.Tokens = network.Architecture, network.LayerCount, network.HiddenSize, network.VocabSize
	m.ContextLength = network.ContextLength
	s.whole[mark], s.whole["dtype"], s.text["dtype"] = 1, "bfloat16", "bfloat16"
	m.Files["config.json"], m.Files["model.safetensors"] = s.whole.json(), drawWeights(network, words, seed)
	return m, m.addGGUF(ctx, network, tokens)
}

// setTokens fits the vocabulary to the tokenizer, rounded up as servers that split it like.
func (s settings) setTokens(tokens *tokenizer.Portable) {
	const multiple = 64
	size := (len(tokens.Spellings) + multiple - 1) / multiple * multiple
	if s.text["vocab_size"] = size; s.text["vocab_size_per_layer_input"] != nil || s.text.size("hidden_size_per_layer_input") > 0 {
		s.text["vocab_size_per_layer_input"] = size
	}
	s.text["eos_token_id"] = tokens.Stops
	for _, name := range []string{"bos_token", "pad_token"} {
		s.text[name+"_id"] = nil
		if id, named := tokens.NamedID(name); named {
			s.text[name+"_id"] = id
		}
	}
}

// addGGUF leaves out a file that would be another model than the folder.
func (m *Miniature) addGGUF(ctx context.Context, network *nn.Network, tokens *tokenizer.Portable) error {
	folder, err := checkpoint.OpenFS("the miniature", m.folder())
	if err != nil {
		return err
	}
	want, err := sampleLogits(ctx, folder, network.VocabSize)
	if err != nil {
		return err
	}
	data, err := convert.ToGGUF(folder, convert.Options{Name: "miniature", Tokenizer: tokens, Integers: map[string]int{mark: 1}})
	if m.NoGGUF = err; err != nil {
		return nil //nolint:nilerr // The folder is still of use, and NoGGUF says why it stands alone.
	}
	file, err := checkpoint.OpenGGUF(GGUFPath, data)
	if err != nil {
		return err
	}
	got, err := sampleLogits(ctx, file, network.VocabSize)
	if err != nil {
		return err
	}
	const tolerance = 0.01
	if !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < tolerance }) {
		m.NoGGUF = fmt.Errorf("GGUF has no place for some setting of this %s model, and would compute other logits", m.Architecture)
		return nil
	}
	m.Files[GGUFPath] = data
	return nil
}

// sampleLogits returns those that follow a few arbitrary tokens.
func sampleLogits(ctx context.Context, source *checkpoint.Checkpoint, vocabulary int) (logits []float32, err error) {
	loaded, err := model.Load(ctx, source, model.Options{Threads: 1})
	if err != nil {
		return nil, err
	}
	defer loaded.Close()
	input := model.Input{Tokens: make([]int32, 16), Visit: func(_ int, row []float32) { logits = slices.Clone(row) }}
	for index := range input.Tokens {
		input.Tokens[index], input.LogitsFrom = int32(index*7919%vocabulary), index
	}
	err = loaded.Forward(ctx, model.Feed{Sequence: loaded.NewSequence(model.Mode{}), Input: input})
	return logits, err
}

func (m *Miniature) folder() fs.FS {
	folder := fstest.MapFS{}
	for name, content := range m.Files {
		folder[name] = &fstest.MapFile{Data: content}
	}
	return folder
}

// Export writes the files to dir. It leaves alone a file that is already right, and writes nothing if one differs.
func (m *Miniature) Export(dir string) error { return export.Write(dir, m.Files) }

// Is reports whether weights are marked as a miniature's. Of a hub id it fetches only the settings, and it leaves errors to the engine.
func Is(weights string) bool {
	if weights == "" || checkpoint.IsEmbedded(weights) {
		return false
	}
	text, err := checkpoint.OpenText(context.Background(), weights)
	if err != nil {
		return false
	}
	config, _ := text.ReadFile("config.json")
	return text.Metadata().Has(mark) || gjson.GetBytes(config, mark).Exists()
}

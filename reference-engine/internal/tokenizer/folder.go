package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

// readFile returns one file of a model's folder, or fs.ErrNotExist.
type readFile func(name string) ([]byte, error)

// tokenizerFile is tokenizer.json without its vocabulary and merges. Those are read in place, since
// decoding them into maps and slices of slices would take several times the file's size.
type tokenizerFile struct {
	AddedTokens   []addedToken `json:"added_tokens"`
	Normalizer    *component   `json:"normalizer"`
	PreTokenizer  *component   `json:"pre_tokenizer"`
	PostProcessor *component   `json:"post_processor"`
	Decoder       *component   `json:"decoder"`
	Model         bpeOptions   `json:"model"`
}

type bpeOptions struct {
	Type          string  `json:"type"`
	Dropout       float64 `json:"dropout"`
	UnknownToken  string  `json:"unk_token"`
	SubwordPrefix string  `json:"continuing_subword_prefix"`
	WordSuffix    string  `json:"end_of_word_suffix"`
	ByteFallback  bool    `json:"byte_fallback"`
	IgnoreMerges  bool    `json:"ignore_merges"`
}

func (o bpeOptions) check() error {
	switch {
	case o.Type != "BPE" && o.Type != "": // the oldest files name no type
		return fmt.Errorf("unsupported tokenizer model %.80q: only BPE is supported", o.Type)
	case o.ByteFallback && o.IgnoreMerges:
		return errors.New("unsupported BPE option ignore_merges with byte_fallback")
	case o.Dropout != 0:
		return errors.New("unsupported BPE option dropout")
	case o.SubwordPrefix != "":
		return errors.New("unsupported BPE option continuing_subword_prefix")
	case o.WordSuffix != "":
		return errors.New("unsupported BPE option end_of_word_suffix")
	}
	return nil
}

func readTokenizerFile(read readFile) ([]byte, error) {
	data, err := read("tokenizer.json")
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := read("tokenizer.model"); err == nil {
			return nil, errors.New("the model needs a tokenizer.json, and has only SentencePiece's tokenizer.model: load and save the tokenizer with transformers")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the model needs a tokenizer.json: %w", err)
	}
	return data, nil
}

func loadFolder(read readFile) (*Tokenizer, error) {
	data, err := readTokenizerFile(read)
	if err != nil {
		return nil, err
	}
	settings, err := readSettings(read)
	if err != nil {
		return nil, err
	}
	t, added, err := parseTokenizerFile(data, settings)
	if err != nil {
		return nil, fmt.Errorf("tokenizer.json: %w", err)
	}
	if err := t.readStops(read); err != nil {
		return nil, err
	}
	t.setAddedTokens(added)
	return t, nil
}

func parseTokenizerFile(data []byte, settings settings) (*Tokenizer, []addedToken, error) {
	var file tokenizerFile
	if err := checkpoint.ParseJSON(data, &file); err != nil {
		return nil, nil, err
	}
	t := &Tokenizer{named: map[string]int32{}}
	sentencePiece := file.Model.ByteFallback
	if err := cmp.Or(file.Model.check(), t.setNormalizer(file.Normalizer), t.setPreTokenizer(file.PreTokenizer, sentencePiece), checkDecoder(file.Decoder, sentencePiece)); err != nil {
		return nil, nil, err
	}

	if sentencePiece && settings.prependScheme != "" {
		t.normalizers, t.splitters = nil, []splitter{markSpaces(settings.prependScheme)}
	}

	model := gjson.GetBytes(data, "model")
	table, err := readTokenTable(model.Get("vocab"))
	if err != nil {
		return nil, nil, err
	}
	merges := model.Get("merges")
	if !merges.IsArray() {
		return nil, nil, errors.New("model.merges is missing")
	}
	if t.merger, err = newMerger(table.ids, readMerges(merges)); err != nil {
		return nil, nil, err
	}
	if sentencePiece {
		if err := t.merger.startFromCharacters(table.ids); err != nil {
			return nil, nil, err
		}
	}
	if file.Model.UnknownToken != "" && slices.Contains(t.merger.byteTokens[:], absent) {
		return nil, nil, errors.New("unsupported BPE option unk_token, in a vocabulary that lacks some bytes")
	}

	if err := table.addAll(file.AddedTokens, settings); err != nil {
		return nil, nil, err
	}
	for name, content := range settings.named {
		t.named[name] = table.addedIDs[content]
	}

	if t.vocabulary, err = newVocabulary(table.spellings, table.kinds, sentencePiece); err != nil {
		return nil, nil, err
	}
	if file.Model.IgnoreMerges {
		t.merger.preferWholeWords(table.ids, &t.vocabulary)
	}
	return t, table.added, t.setPostProcessor(file.PostProcessor)
}

// readMerges accepts both spellings, "left right" and ["left", "right"], and returns the first.
func readMerges(list gjson.Result) []string {
	var merges []string
	list.ForEach(func(_, entry gjson.Result) bool {
		line := entry.String()
		if parts := entry.Array(); len(parts) == 2 {
			line = parts[0].String() + " " + parts[1].String()
		}
		merges = append(merges, line)
		return true
	})
	return merges
}

// tokenTable gathers the BPE vocabulary and the tokens added to it.
type tokenTable struct {
	spellings []string
	kinds     []Kind
	ids       map[string]int32 // the BPE vocabulary only
	added     []addedToken
	addedIDs  map[string]int32
}

func readTokenTable(vocab gjson.Result) (*tokenTable, error) {
	count := 0
	vocab.ForEach(func(_, _ gjson.Result) bool { count++; return true })
	if !vocab.IsObject() || count == 0 {
		return nil, errors.New("model.vocab is missing or empty")
	}
	if count > maxTokens {
		return nil, fmt.Errorf("%d tokens exceed the vocabulary limit of %d", count, maxTokens)
	}
	table := &tokenTable{ids: make(map[string]int32, count), addedIDs: map[string]int32{}}
	var err error
	vocab.ForEach(func(spelling, value gjson.Result) bool {
		switch id := value.Int(); {
		case value.Type != gjson.Number || id < 0 || id >= maxTokens:
			err = fmt.Errorf("token %.80q has id %.80q, which is not a number below the vocabulary limit of %d", spelling.Str, value.Raw, maxTokens)
		case id < int64(len(table.kinds)) && table.kinds[id] != Unused:
			err = fmt.Errorf("tokens %.80q and %.80q share id %d", table.spellings[id], spelling.Str, id)
		default:
			table.ids[spelling.Str] = int32(id)
			table.set(int32(id), spelling.Str, Normal)
		}
		return err == nil
	})
	return table, err
}

func (t *tokenTable) set(id int32, spelling string, kind Kind) {
	for len(t.kinds) <= int(id) {
		t.spellings, t.kinds = append(t.spellings, ""), append(t.kinds, Unused)
	}
	t.spellings[id], t.kinds[id] = spelling, kind
}

// idFor returns the id that the tokenizers library gives an added token, whatever the file says:
// the one that the text already has, or else the next.
func (t *tokenTable) idFor(content string) int32 {
	if id, ok := t.addedIDs[content]; ok {
		return id
	}
	if id, ok := t.ids[content]; ok {
		return id
	}
	return int32(len(t.kinds))
}

// addAll adds the tokens that tokenizer.json lists, and then those of the settings.
func (t *tokenTable) addAll(listed []addedToken, settings settings) error {
	for _, token := range listed {
		if err := t.add(token); err != nil {
			return err
		}
	}
	for _, token := range settings.added {
		if err := t.add(token); err != nil {
			return fmt.Errorf("does not fit tokenizer_config.json: %w", err)
		}
	}
	for _, content := range settings.special {
		t.addNamed(content)
	}
	return nil
}

// add appends an added token. Of two entries for one token, the later one's flags hold.
func (t *tokenTable) add(token addedToken) error {
	if id := t.idFor(token.Content); id != token.ID {
		return fmt.Errorf("added token %.80q claims id %d, but its place in the vocabulary is %d", token.Content, token.ID, id)
	}
	t.record(token)
	return nil
}

// addNamed makes a special token of one that the settings name and no list of added tokens has.
func (t *tokenTable) addNamed(content string) {
	if _, ok := t.addedIDs[content]; !ok {
		t.record(addedToken{ID: t.idFor(content), Content: content, Special: true})
	}
}

func (t *tokenTable) record(token addedToken) {
	t.set(token.ID, token.Content, token.kind())
	t.added, t.addedIDs[token.Content] = append(t.added, token), token.ID
}

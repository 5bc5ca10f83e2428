package tokenizer

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

// ReadPortable reads any byte-level or SentencePiece-style BPE, including those that Load refuses. What only one format
// can say it replaces with something near, and lists in Changes.
func ReadPortable(source *checkpoint.Checkpoint) (*Portable, error) {
	p := &Portable{}
	var err error
	if source.Format() == checkpoint.GGUF {
		err = p.readGGUF(source.Metadata())
	} else {
		err = p.readFolder(source.ReadFile)
	}
	if err != nil {
		return nil, err
	}
	specials, err := ReadSpecials(source)
	if err != nil {
		return nil, err
	}
	p.Named = specials.Named
	// transformers would make these special, wherever a GGUF file does not.
	for _, text := range slices.Sorted(maps.Values(p.Named)) {
		if _, whole := p.Whole(text); !whole {
			p.Set(text, Control)
		}
	}
	for _, text := range specials.Stops {
		if id := p.Set(text, Control); !slices.Contains(p.Stops, id) {
			p.Stops = append(p.Stops, id)
		}
	}
	p.AddBOS = p.AddBOS && p.Named["bos_token"] != ""
	return p, nil
}

// setTokens drops the unused ids at the end, and makes ordinary tokens of the others, since tokenizer.json has no such kind.
func (p *Portable) setTokens(spellings []string, kinds []Kind) {
	p.Spellings, p.Kinds = slices.Clone(spellings), slices.Clone(kinds)
	used := 0
	for id, spelling := range spellings {
		if kinds[id] == Unused || spelling == "" || !utf8.ValidString(spelling) {
			p.Spellings[id], p.Kinds[id] = Filler(id), Normal
		} else {
			used = id + 1
		}
	}
	p.Spellings, p.Kinds = p.Spellings[:used], p.Kinds[:used]
}

var twoDigits = regexp.MustCompile(`^\d\d$`)

// splitNearly picks between the two commonest patterns, which differ in how many digits a token may have.
func (p *Portable) splitNearly(original string) {
	p.PreTokenizer = "qwen2"
	if slices.ContainsFunc(p.Spellings, twoDigits.MatchString) {
		p.PreTokenizer = "llama-bpe"
	}
	p.Changes = append(p.Changes, fmt.Sprintf("it splits text as %s does, in place of %s", p.PreTokenizer, original))
}

func (p *Portable) readGGUF(values checkpoint.Metadata) error {
	values = mendOllama(values)
	model, _ := values.String(ggufPrefix + "model")
	if !slices.Contains([]string{"gpt2", "llama", "gemma4"}, model) {
		_, err := ggufFamily(values)
		return err
	}
	spellings, _ := values.Strings(ggufPrefix + "tokens")
	kinds, err := ggufKinds(values, len(spellings))
	if err != nil {
		return err
	}
	p.setTokens(spellings, kinds)
	p.Merges, _ = values.Strings(ggufPrefix + "merges")
	family, _ := ggufFamily(values) // One that is unknown has no name.
	switch model {
	case "gpt2":
		if p.PreTokenizer = family.name; family.name == "" {
			name, _ := values.String(ggufPrefix + "pre")
			p.splitNearly(fmt.Sprintf("the pre-tokenizer %.80q", name))
		}
	case "llama":
		scores, _ := values[ggufPrefix+"scores"].([]float32)
		if len(scores) != len(spellings) {
			return fmt.Errorf("%sscores has %d entries for %d tokens", ggufPrefix, len(scores), len(spellings))
		}
		wanted, stated := values.Bool(ggufPrefix + "add_space_prefix")
		p.SpacePrefix = wanted || !stated
		p.mergeByScore(scores)
	default:
		p.scoreMerges()
	}
	p.AddBOS = family.addsBOS(values)
	return nil
}

// scoreMerges replaces SentencePiece's merges with those that their scores imply.
func (p *Portable) scoreMerges() {
	listed := len(p.Merges)
	if p.mergeByScore(p.Scores(len(p.Spellings))); len(p.Merges) != listed {
		p.Changes = append(p.Changes, fmt.Sprintf("it merges tokens by their scores, which allows %d merges in place of %d", len(p.Merges), listed))
	}
}

func (p *Portable) readFolder(read readFile) error {
	data, err := readTokenizerFile(read)
	if err != nil {
		return err
	}
	settings, err := readSettings(read)
	if err != nil {
		return err
	}
	if err := p.parseFile(data, settings); err != nil {
		return fmt.Errorf("tokenizer.json: %w", err)
	}
	return nil
}

func (p *Portable) parseFile(data []byte, settings settings) error {
	var file tokenizerFile
	if err := checkpoint.ParseJSON(data, &file); err != nil {
		return err
	}
	if err := file.Model.check(); err != nil {
		return err
	}
	model := gjson.GetBytes(data, "model")
	table, err := readTokenTable(model.Get("vocab"))
	if err != nil {
		return err
	}
	if err := table.addAll(file.AddedTokens, settings); err != nil {
		return err
	}
	p.setTokens(table.spellings, table.kinds)
	p.Merges = readMerges(model.Get("merges"))
	if slices.ContainsFunc(table.added, func(a addedToken) bool { return a.StripLeft || a.StripRight || a.SingleWord }) {
		p.Changes = append(p.Changes, "its added tokens have no lstrip, rstrip or single_word")
	}
	p.AddBOS = slices.ContainsFunc(file.PostProcessor.steps(), func(step component) bool {
		return len(step.Single) > 0 && step.Single[0].SpecialToken != nil
	})

	for _, step := range file.Normalizer.steps() {
		switch {
		case file.Model.ByteFallback && step.Type == "Prepend":
			p.SpacePrefix = true
		case !file.Model.ByteFallback || step.Content != metaspace:
			p.Changes = append(p.Changes, fmt.Sprintf("it lacks the normalizer %.80q", step.Type))
		}
	}
	steps := file.PreTokenizer.steps()
	switch byteLevel := slices.ContainsFunc(steps, func(step component) bool { return step.Type == "ByteLevel" }); {
	case byteLevel == file.Model.ByteFallback:
		return errNeitherBPE
	case byteLevel:
		p.namePreTokenizer(steps, file.Model.IgnoreMerges)
	default:
		p.readSpaces(steps, settings.prependScheme)
		p.scoreMerges()
	}
	return nil
}

var errNeitherBPE = errors.New("BPE needs either a ByteLevel pre-tokenizer or SentencePiece's byte_fallback, and not both")

func (p *Portable) namePreTokenizer(steps []component, ignoreMerges bool) {
	var patterns []string
	for _, step := range steps {
		switch {
		case step.Type == "Split" && (step.Behavior == "Isolated" || step.Behavior == "Removed" && step.Invert):
			patterns = append(patterns, step.Pattern.Regex)
		case step.Type == "Digits" && step.IndividualDigits:
			patterns = append(patterns, digitPattern)
		case step.Type != "ByteLevel" || step.AddPrefixSpace:
			patterns = append(patterns, "") // which no name stands for
		case step.UseRegex == nil || *step.UseRegex:
			patterns = append(patterns, gpt2Pattern)
		}
	}
	for name, known := range preTokenizers {
		if slices.Equal(patterns, known.patterns) && ignoreMerges == known.ignoreMerges {
			p.PreTokenizer = name
			return
		}
	}
	p.splitNearly("a pre-tokenizer that has no portable name in GGUF")
}

// readSpaces takes SentencePiece's pre-tokenizers, and the scheme with which transformers overrules them.
func (p *Portable) readSpaces(steps []component, overruling string) {
	scheme := ""
	for _, step := range steps {
		switch {
		case step.Type == "Metaspace" && step.Split != nil && !*step.Split:
			scheme = step.PrependScheme
		case step.Type == "Split" && step.Pattern.String == " ": // Gemma's, for which its normalizer leaves no space
		default:
			p.Changes = append(p.Changes, fmt.Sprintf("it lacks the pre-tokenizer %.80q", step.Type))
		}
	}
	if overruling != "" {
		scheme = overruling
	}
	switch scheme {
	case "always":
		p.SpacePrefix, p.Changes = true, append(p.Changes, "it puts a space even before a text that begins with one")
	case "first":
		p.SpacePrefix, p.Changes = false, append(p.Changes, "it puts no space before a text")
	case "never":
		p.SpacePrefix = false
	}
}

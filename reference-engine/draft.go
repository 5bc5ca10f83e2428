package engine

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/internal/scheduler"
	"github.com/inferdiff/inferdiff/reference-engine/internal/server"
	"github.com/inferdiff/inferdiff/reference-engine/internal/speculate"
)

// DraftMTP is the Options.Draft that means the model's own multi-token prediction head.
const DraftMTP = "mtp"

// addDrafters sets up the speculation that the options ask for. The n-gram drafter goes first, as it costs nothing.
func (l *loadedModel) addDrafters(ctx context.Context, options Options) (err error) {
	settings := &l.config.Speculation
	settings.Tokens, settings.TreeNodes = cmp.Or(options.DraftTokens, DefaultDraftTokens), options.DraftTree
	if options.NGram {
		settings.Drafters = append(settings.Drafters, speculate.NGram{})
	}
	if options.Draft == "" || l.layered != nil {
		return nil
	}
	if options.Draft == DraftMTP {
		head := speculate.NewHead(l.model.Load, l.model.cacheBytes)
		settings.Model = &speculate.DraftModel{
			Scheduler: scheduler.New(head, cmp.Or(options.Parallel, DefaultParallel)),
			VocabSize: l.config.Info.VocabSize, ContextLength: l.config.Info.ContextLength, IsHead: true,
		}
		return nil
	}

	options.Weights, options.IsReference = options.Draft, false
	if options.Draft == canary.Name {
		options.Weights = canary.DraftName
	}
	if l.draft, err = resolveAndRead(ctx, options); err != nil {
		return fmt.Errorf("the draft model: %w", err)
	}
	if l.draft.layered != nil {
		return fmt.Errorf("the draft model: %w", l.draft.tooLarge)
	}
	target, draft := l.config, l.draft.config
	if err := compareTokens(target.Tokenizer, draft.Tokenizer); err != nil {
		return fmt.Errorf("%q cannot draft for %q: %w", draft.Name, target.Name, err)
	}
	settings.Model = &speculate.DraftModel{
		Scheduler:     draft.Scheduler,
		VocabSize:     min(target.Info.VocabSize, draft.Info.VocabSize),
		ContextLength: draft.Info.ContextLength,
	}
	return nil
}

// compareTokens passes over the ids that only one model uses, as one of a family often has a few more.
func compareTokens(target, draft server.Tokenizer) error {
	for id := range int32(min(target.Size(), draft.Size())) {
		if ours, theirs := target.Bytes(id), draft.Bytes(id); len(ours) > 0 && len(theirs) > 0 && !bytes.Equal(ours, theirs) {
			return fmt.Errorf("their tokenizers differ: token %d is %.40q in the draft model, not %.40q", id, theirs, ours)
		}
	}
	return nil
}

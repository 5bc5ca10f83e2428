package model

import (
	"context"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// visitLogits predicts from each row that is left in p, a few at a time.
func (m *Model) visitLogits(ctx context.Context, p *pass.Pass, backend kernels.Backend, feeds []Feed) error {
	room, row := m.logits, 0
	unvisited := room.Rows(0, 0)
	for _, feed := range feeds {
		for index := feed.LogitsFrom; index < len(feed.Tokens); {
			if unvisited.Len() == 0 {
				if err := ctx.Err(); err != nil {
					return err
				}
				unvisited = room.Rows(0, min(room.Len(), p.Len()-row))
				m.network.Predict(p, unvisited, row)
			}
			count := min(unvisited.Len(), len(feed.Tokens)-index)
			if err := m.visit(backend, feed, index, unvisited.Rows(0, count)); err != nil {
				return err
			}
			index, row, unvisited = index+count, row+count, unvisited.Rows(count, unvisited.Len())
		}
		if feed.LastState != nil {
			state := make([]float32, m.network.HiddenSize)
			if err := backend.Download(state, m.network.FinalState(p, row-1)); err != nil {
				return err
			}
			feed.LastState(state)
		}
	}
	return nil
}

// visit hands a feed the logits from its index first on.
func (m *Model) visit(backend kernels.Backend, feed Feed, first int, logits kernels.Buffer) error {
	if accelerator, is := backend.(kernels.Accelerator); is && feed.Shortcut != nil {
		questions := make([]kernels.Question, logits.Len())
		for row := range questions {
			questions[row] = feed.Shortcut.Ask(first + row)
		}
		summaries, err := accelerator.Summarize(logits, questions)
		for row, summary := range summaries {
			feed.Shortcut.Take(first+row, summary)
		}
		return err
	}
	for row := range logits.Len() {
		if err := backend.Download(m.hostLogits, logits.Rows(row, row+1)); err != nil {
			return err
		}
		feed.Visit(first+row, m.hostLogits)
	}
	return nil
}

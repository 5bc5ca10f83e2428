package nn

import "github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"

// CenteredNorms declares that from here on a norm multiplies by 1 + its weights. GGUF files have the 1 added already,
// and so has a folder if converted is set.
func (b *Builder) CenteredNorms(converted bool) { b.centeredNorms = !b.IsGGUF() && !converted }

func (b *Builder) norm(name Name, size int) *pass.Norm {
	if b.centeredNorms {
		return b.storedNorm(name, size, small{transform: onePlus})
	}
	return b.plainNorm(name, size)
}

// plainNorm multiplies by its weights, whatever the model's other norms do.
func (b *Builder) plainNorm(name Name, size int) *pass.Norm { return b.storedNorm(name, size, small{}) }

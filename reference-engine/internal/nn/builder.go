// Package nn has the blocks that architectures are made of, and the builder that declares their settings and tensors
// under the names of both formats. What a checkpoint holds and nobody has asked for is refused.
package nn

import (
	"fmt"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// Network is a model that has been declared. It can run once its Slots have been filled.
type Network struct {
	Config
	Slots  []Slot
	Layout *pass.Layout
	// QuantizesActivations is set by Bind if the checkpoint asks servers to quantize some layers' inputs, or the cache.
	QuantizesActivations, Float8Cache bool

	builder      *Builder // as it was left, for Head
	scope        string   // the prefix of the tensors that Bind must account for
	decoder      Decoder
	lastStateful *Residual // among the decoder's; may be nil
	embedding    *pass.Linear
	rotations    map[Rope]*pass.Rotation

	names          tensorNames
	ignoredTensors []string
	otherNames     *strings.Replacer // may be nil
}

// Builder declares a model, or one layer of it. Blocks take their sizes from its Config, of which each layer has a copy.
type Builder struct {
	Settings
	Config
	Index int // of the layer

	source  *checkpoint.Checkpoint
	network *Network
	names   tensorNames
	layer   Name // the prefix of a layer's tensors, and otherwise empty

	centeredNorms                   bool
	feedForwardSizes, keyValueHeads []int // of each layer, if GGUF lists them
}

// Build reads the shape of a model, and lets declare add the rest. It reads no weights.
func Build(source *checkpoint.Checkpoint, settings Settings, architecture string, declare func(*Builder) Decoder) (*Network, error) {
	source, err := source.Assembled()
	if err != nil {
		return nil, err
	}
	b := &Builder{Settings: settings, Config: Config{Architecture: architecture}, source: source, names: findNames(source)}
	n := &Network{rotations: map[Rope]*pass.Rotation{}, names: b.names}
	b.network, n.builder = n, b
	if b.readConfig(); b.err != nil {
		return nil, b.err
	}
	n.Layout = pass.NewLayout(b.HiddenSize)
	n.setDecoder(declare(b))
	n.Config = b.Config
	n.Recurrent = len(n.Layout.State.States) > 0
	b.useOtherNames()
	// An outline in GGUF has the settings of every architecture, of which Asked tells this one's.
	if !b.IsGGUF() || !source.IsOutline() {
		b.RefuseUnread()
	}
	return n, b.err
}

// AcceptGGUFNames takes pairs of a part of a tensor's usual name, and of what another converter writes in its place.
func (b *Builder) AcceptGGUFNames(pairs ...string) {
	b.network.otherNames = strings.NewReplacer(pairs...)
}

func (b *Builder) useOtherNames() {
	if !b.IsGGUF() || b.network.otherNames == nil {
		return
	}
	for index, s := range b.network.Slots {
		if other := b.network.otherNames.Replace(s.Name.GGUF); !b.HasGGUFTensor(s.Name.GGUF) && b.HasGGUFTensor(other) {
			b.network.Slots[index].Name.GGUF = other
		}
	}
}

// Layers declares each layer in turn.
func (b *Builder) Layers(declare func(l *Builder) Layer) []Layer {
	layers := make([]Layer, b.LayerCount)
	for index := range layers {
		l := *b
		l.Index, l.layer = index, b.names.layer(index)
		if b.feedForwardSizes != nil {
			l.FeedForwardSize = b.feedForwardSizes[index]
		}
		if b.keyValueHeads != nil {
			l.KeyValueHeads = b.keyValueHeads[index]
		}
		b.network.Layout.StartLayer()
		layers[index] = declare(&l)
	}
	return layers
}

// PerLayer returns a list in config.json that has one of the supported values for each layer, or nil if it is missing.
func (b *Builder) PerLayer(key string, supported ...string) []string {
	list := b.List(key)
	if list == nil {
		return nil
	}
	if len(list) != b.LayerCount {
		b.Failf("%s has %d entries for %d layers", b.key(key, ""), len(list), b.LayerCount)
		return nil
	}
	values := make([]string, len(list))
	for index, value := range list {
		if values[index] = fmt.Sprint(value); !slices.Contains(supported, values[index]) {
			b.Failf("%s gives layer %d the value %.60q, which is not supported (supported: %s)",
				b.key(key, ""), index, values[index], strings.Join(supported, ", "))
		}
	}
	return values
}

package pass

import (
	"cmp"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// No control rounds the operations in this file, which servers fuse with their neighbours or follow by a linear layer.

// Copy copies runs of columns from one buffer to another.
func (p *Pass) Copy(dst, src Buffer, runs kernels.Runs) {
	p.variant.Backend.Copy(p.buffers[dst], p.buffers[src], runs)
}

// Gate sets gate to activation(gate) × up. It may overwrite up.
func (p *Pass) Gate(gate, up Buffer, activation kernels.Activation) {
	p.variant.Backend.Gate(p.buffers[gate], p.buffers[up], activation)
}

// Add adds src to dst.
func (p *Pass) Add(dst, src Buffer) { p.variant.Backend.Add(p.buffers[dst], p.buffers[src]) }

// Scale multiplies each value by factor.
func (p *Pass) Scale(x Buffer, factor float32) { p.scale(p.buffers[x], factor) }

// NormalizeBare applies a norm without weights to each run of size values. out may be in.
func (p *Pass) NormalizeBare(out, in Buffer, size int, epsilon float32) {
	p.variant.Backend.NormalizeBare(p.buffers[out], p.buffers[in], size, cmp.Or(p.variant.Settings.NormEpsilon, epsilon))
}

// Rotate applies a rotary embedding to the values of each head that start at offset.
func (p *Pass) Rotate(heads Buffer, r *Rotation, headSize, offset int) {
	p.variant.Backend.Rotate(p.buffers[heads], p.buffers[r.angles], headSize, offset)
}

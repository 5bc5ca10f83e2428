package pass

import (
	"cmp"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// No control rounds the operations in this file, which servers fuse with their neighbours.

// Copy copies runs of columns from one buffer to another.
func (p *Pass) Copy(dst, src Buffer, runs kernels.Runs) {
	p.variant.Backend.Copy(p.buffers[dst], p.buffers[src], runs)
}

// Clear sets runs of columns to zero.
func (p *Pass) Clear(dst Buffer, runs kernels.Runs) {
	p.variant.Backend.Copy(p.buffers[dst], nil, runs)
}

// Gate sets gate to activation(gate) × up. It may overwrite up.
func (p *Pass) Gate(gate, up Buffer, activation kernels.Activation) {
	p.variant.Backend.Gate(p.buffers[gate], p.buffers[up], activation)
}

// Sigmoid replaces each value by its sigmoid.
func (p *Pass) Sigmoid(x Buffer) {
	p.variant.Backend.Gate(p.buffers[x], nil, kernels.Activation{Curve: kernels.Sigmoid})
}

// Add adds src to dst.
func (p *Pass) Add(dst, src Buffer) { p.variant.Backend.Add(p.buffers[dst], p.buffers[src]) }

// Scale multiplies each value by factor.
func (p *Pass) Scale(x Buffer, factor float32) { p.scale(p.buffers[x], factor) }

// MultiplyColumns multiplies each run of values as long as a vector of weights by it.
func (p *Pass) MultiplyColumns(x Buffer, vector kernels.Buffer) {
	p.variant.Backend.MultiplyColumns(p.buffers[x], vector)
}

// MultiplyRows divides each row of x equally among that row's factors, and multiplies by them.
func (p *Pass) MultiplyRows(x, factors Buffer) {
	p.variant.Backend.MultiplyRows(p.buffers[x], p.buffers[factors])
}

// NormalizeBare applies a norm without weights to each run of size values. out may be in.
func (p *Pass) NormalizeBare(out, in Buffer, size int, epsilon float32) {
	p.variant.Backend.NormalizeBare(p.buffers[out], p.buffers[in], size, cmp.Or(p.variant.Settings.NormEpsilon, epsilon))
}

// Rotate applies a rotary embedding to the whole of each head.
func (p *Pass) Rotate(heads Buffer, r *Rotation) { p.RotatePart(heads, r, 2*len(r.Frequencies), 0) }

// RotatePart applies a rotary embedding to the values of each head that start at offset.
func (p *Pass) RotatePart(heads Buffer, r *Rotation, headSize, offset int) {
	p.variant.Backend.Rotate(p.buffers[heads], p.buffers[r.angles], headSize, offset)
}

// SoftCap sets logits to limit × tanh(logits / limit).
func (p *Pass) SoftCap(logits kernels.Buffer, limit float32) {
	p.variant.Backend.SoftCap(logits, limit)
}

package gpu

import "github.com/inferdiff/inferdiff/reference-engine/internal/kernels"

func rowsOf(run kernels.Run, all kernels.Buffer) kernels.Buffer {
	return all.Rows(run.First, run.First+run.Rows)
}

func (b *backend) Convolve(out, in, weights kernels.Buffer, runs []kernels.Run) {
	for _, run := range runs {
		b.launch("convolve", across(in.Width(), run.Rows), rowsOf(run, out), rowsOf(run, in), weights, run.From, run.To, in.Width(), run.Rows, weights.Len()-1)
	}
}

func (b *backend) NormalizeL2(x kernels.Buffer, size int, epsilon, scale float32) {
	b.launch("normalize_l2", across(x.Width()/size*kernels.Lanes, x.Len()), x, x.Width(), size, epsilon, scale)
}

func (b *backend) DeltaGates(decays, strengths, rates, bias kernels.Buffer, floor float32) {
	b.launch("delta_gates", eachValue(decays), decays, strengths, rates, bias, decays.Width(), strengths.Width(), floor)
}

func (b *backend) DeltaRule(out kernels.Buffer, in kernels.DeltaInputs, shape kernels.DeltaShape, stateFormat kernels.Format, runs []kernels.Run) {
	for _, run := range runs {
		b.launch("delta_rule", Grid{shape.Strips(), shape.ValueHeads, kernels.DeltaStrip},
			rowsOf(run, out), rowsOf(run, in.Queries), rowsOf(run, in.Keys), rowsOf(run, in.Values), rowsOf(run, in.Decays), rowsOf(run, in.Strengths),
			run.From, run.To, run.Rows, shape.KeyHeads, shape.Sharing(), shape.KeySize, shape.ValueSize, in.Decays.Width()/shape.ValueHeads, int(stateFormat))
	}
}

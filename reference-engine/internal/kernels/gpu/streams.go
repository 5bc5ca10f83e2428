package gpu

import "github.com/inferdiff/inferdiff/reference-engine/internal/kernels"

func (b *backend) Sinkhorn(mix, scales, bases kernels.Buffer, n, rounds int, epsilon float32) {
	b.launch("sinkhorn", across(mix.Len(), 1), mix, scales, bases, mix.Len(), n, rounds, epsilon)
}

func (b *backend) ReadStreams(out, streams, mix kernels.Buffer) {
	b.launch("read_streams", eachValue(out), out, streams, mix, out.Width(), streams.Width()/out.Width())
}

func (b *backend) WriteStreams(streams, update, mix kernels.Buffer) {
	b.launch("write_streams", eachValue(update), streams, update, mix, update.Width(), streams.Width()/update.Width())
}

package cpu

import "github.com/inferdiff/inferdiff/reference-engine/internal/kernels"

// page stores keys and values as the strips that multiply reads. For each layer and head it holds the keys,
// [PageLen/16][HeadSize][16], and then the values, [paddedHeadSize/16][PageLen][16]. A layer that is
// KeysOnly is [PageLen][HeadSize], from which attention gathers the keys that it sees.
type page struct {
	*region
	kernels.PageShape
	floats []float32
}

func (b *backend) NewPage(shape kernels.PageShape) (kernels.Page, error) {
	p := &page{PageShape: shape}
	size := p.headOffset(shape.Layers, 0) * 4
	if err := b.checkRoomOften("another page of keys and values", int64(size)); err != nil {
		return nil, err
	}
	region, err := b.memory.allocate(size)
	if err != nil {
		return nil, err
	}
	preferHugePages(region.bytes)
	p.region, p.floats = region, view[float32](region.bytes)
	return p, nil
}

func (*backend) CopyPage(dst, src kernels.Page) { copy(dst.(*page).floats, src.(*page).floats) }

func (p *page) paddedHeadSize() int { return roundUp(p.HeadSize, panelWidth) }

// key is for a page that is KeysOnly.
func (p *page) key(layer, slot int) []float32 {
	return p.floats[p.headOffset(layer, 0)+slot*p.HeadSize:][:p.HeadSize]
}

func (p *page) headOffset(layer, head int) int {
	if p.KeysOnly {
		return layer * p.HeadSize * kernels.PageLen
	}
	return (layer*p.Heads + head) * (p.HeadSize + p.paddedHeadSize()) * kernels.PageLen
}

// headPage is the part of a page that belongs to one head of one layer.
type headPage struct {
	floats []float32
	size   int // of the head
}

func (p *page) head(layer, head int) headPage {
	return headPage{p.floats[p.headOffset(layer, head):p.headOffset(layer, head+1)], p.HeadSize}
}

// keys returns the strips of keys, from the strip that holds the given slot.
func (h headPage) keys(slot int) strided {
	stride := h.size * stripWidth
	return strided{h.floats[slot/stripWidth*stride:], stride}
}

// values returns the strips of values, from the strip that holds the given element.
func (h headPage) values(element int) strided {
	const stride = kernels.PageLen * stripWidth
	return strided{h.floats[h.size*kernels.PageLen+element/stripWidth*stride:], stride}
}

// copySlot sets a slot's key and value to those of a slot of src.
func (h headPage) copySlot(to int, src headPage, from int) {
	toKey, fromKey := h.keys(to).values[to%stripWidth:], src.keys(from).values[from%stripWidth:]
	for element := range h.size {
		toKey[element*stripWidth] = fromKey[element*stripWidth]
	}
	for element := 0; element < h.size; element += stripWidth {
		copy(h.values(element).values[to*stripWidth:][:stripWidth], src.values(element).values[from*stripWidth:])
	}
}

func (*backend) CopySlot(pages []kernels.Page, to, from int) {
	dst, src := pages[to/kernels.PageLen].(*page), pages[from/kernels.PageLen].(*page)
	for layer := range dst.Layers {
		if dst.KeysOnly {
			copy(dst.key(layer, to%kernels.PageLen), src.key(layer, from%kernels.PageLen))
			continue
		}
		for head := range dst.Heads {
			dst.head(layer, head).copySlot(to%kernels.PageLen, src.head(layer, head), from%kernels.PageLen)
		}
	}
}

func (b *backend) Store(keys, values kernels.Buffer, layer int, spans []kernels.Span) {
	first := 0
	for _, span := range spans {
		spanKeys, spanValues := own(keys.Rows(first, first+span.Rows)), own(values.Rows(first, first+span.Rows))
		b.eachRow(spanKeys, func(row int) {
			slot := span.Position + row
			p := span.Pages[slot/kernels.PageLen].(*page)
			p.store(layer, slot%kernels.PageLen, spanKeys.row(row), spanValues.row(row))
		})
		first += span.Rows
	}
}

func (p *page) store(layer, slot int, keys, values []float32) {
	if p.KeysOnly {
		copy(p.key(layer, slot), keys)
		return
	}
	for head := range p.Heads {
		p.head(layer, head).store(slot, keys[head*p.HeadSize:][:p.HeadSize], values[head*p.HeadSize:][:p.HeadSize])
	}
}

func (h headPage) store(slot int, key, value []float32) {
	h.storeKey(slot, key)
	for element := 0; element < len(value); element += stripWidth {
		copy(h.values(element).values[slot*stripWidth:][:stripWidth], value[element:])
	}
}

func (h headPage) storeKey(slot int, key []float32) {
	strip := h.keys(slot).values[slot%stripWidth:]
	for element, x := range key {
		strip[element*stripWidth] = x
	}
}

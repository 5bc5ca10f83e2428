package quant

// Integers describes weights that can be multiplied by int8 inputs as whole numbers: each weight is
// scale × level + offset, with a level that fits an int8.
type Integers struct {
	GroupLen int  // of weights that share a scale and an offset: 16 or 32
	Offsets  bool // if not, the sum has no such term
}

// Integers reports whether servers multiply the type by int8 inputs, and its levels and groups allow that here.
func (t *Type) Integers() (Integers, bool) {
	switch t {
	case Q8_0, Q4_0, Q5_0:
		return Integers{32, false}, true
	case Q4_1, Q5_1, Q4_K, Q5_K:
		return Integers{32, true}, true
	case Q6_K:
		return Integers{16, false}, true
	}
	f := t.form
	if t.activations == Float || f.Code != Int8 && (f.Code != Uint8 || f.Bits == 8) {
		return Integers{}, false
	}
	return Integers{f.GroupLen, f.Offset != 0}, f.GroupLen == 32 || f.GroupLen == 16 && t.activations == Int8Block256
}

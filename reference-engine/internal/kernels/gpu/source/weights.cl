// A matrix keeps the file's encoding, or takes its type's form, but the rows of each panel are interleaved word by word,
// [panel][word][PANEL], so that neighbouring threads read neighbouring words whatever the type.

#define MATRIX GLOBAL const u32 *matrix, u32 type, u32 row_words, u32 outputs, u32 inputs
#define WEIGHTS_OF(output) (matrix + (u64)((output) / PANEL) * row_words * PANEL + (output) % PANEL)
#define FORM ((GLOBAL const Form *)WEIGHTS_OF(round_up(outputs, PANEL)))
#define EIGHT_WEIGHTS(output, input) eight_weights(WEIGHTS_OF(output), type, FORM, input)

typedef GLOBAL const u32 *Weights;
typedef struct { float4 low, high; } Eight;

// These take offsets in bytes, which for two_bytes and four_bytes must be even.
FUNCTION u32 word_at(Weights row, u32 offset) { return row[offset / 4 * PANEL]; }
FUNCTION u32 one_byte(Weights row, u32 offset) { return (word_at(row, offset) >> (offset % 4 * 8)) & 0xff; }
FUNCTION u32 two_bytes(Weights row, u32 offset) { return (word_at(row, offset) >> (offset % 4 * 8)) & 0xffff; }
FUNCTION u32 four_bytes(Weights row, u32 offset) { return two_bytes(row, offset) | (two_bytes(row, offset + 2) << 16); }

// from_half widens the finite float16 in the low half of a word.
FUNCTION float from_half(u32 bits) { return from_bits(((bits & 0x8000) << 16) | ((bits & 0x7fff) << 13)) * 0x1p112f; }

FUNCTION float4 four_floats(Weights row, u32 type, u32 input) {
	if (type == TYPE_F32) {
		Weights words = row + input * PANEL;
		return FLOAT4(from_bits(words[0]), from_bits(words[PANEL]), from_bits(words[2 * PANEL]), from_bits(words[3 * PANEL]));
	}
	u32 a = word_at(row, 2 * input), b = word_at(row, 2 * input + 4);
	if (type == TYPE_F16) return FLOAT4(from_half(a), from_half(a >> 16), from_half(b), from_half(b >> 16));
	return FLOAT4(from_bits(a << 16), from_bits(a & 0xffff0000u), from_bits(b << 16), from_bits(b & 0xffff0000u));
}

// Quantized is eight weights, each scale * field + offset, with one field in each byte.
typedef struct { u32 fields[2]; float scale, offset; } Quantized;

FUNCTION Quantized read_q8(Weights row, u32 input) {
	Quantized q;
	u32 block = input / 32 * 34;
	q.scale = from_half(two_bytes(row, block));
	q.offset = q.scale * -128.0f;
	EACH(i, 2) q.fields[i] = four_bytes(row, block + 2 + input % 32 + 4 * i) ^ 0x80808080u;
	return q;
}

// read_small reads Q4_0, Q4_1, Q5_0 and Q5_1: a scale, perhaps a minimum, perhaps 32 fifth bits, and 32 nibbles.
FUNCTION Quantized read_small(Weights row, u32 type, u32 input) {
	Quantized q;
	bool minimum = type == TYPE_Q4_1 || type == TYPE_Q5_1, five = type == TYPE_Q5_0 || type == TYPE_Q5_1;
	u32 header = 2 + (minimum ? 2 : 0) + (five ? 4 : 0), block = input / 32 * (header + 16);
	q.scale = from_half(two_bytes(row, block));
	q.offset = minimum ? from_half(two_bytes(row, block + 2)) : q.scale * (five ? -16.0f : -8.0f);
	u32 fifths = five ? one_byte(row, block + header - 4 + input % 32 / 8) : 0;
	EACH(i, 2) {
		u32 nibbles = (four_bytes(row, block + header + input % 16 + 4 * i) >> (input % 32 / 16 * 4)) & 0x0f0f0f0fu;
		// The product moves bit n to the bottom of byte n.
		q.fields[i] = nibbles | (((((fifths >> (4 * i)) & 15) * 0x00204081u) & 0x01010101u) << 4);
	}
	return q;
}

// read_k reads Q4_K and Q5_K.
FUNCTION Quantized read_k(Weights row, u32 type, u32 input) {
	Quantized q;
	bool five = type == TYPE_Q5_K;
	u32 size = five ? 176 : 144, block = input / 256 * size, group = input % 256 / 32, packed = block + 4 + group % 4;
	u32 halves = word_at(row, block), a = one_byte(row, packed), b = one_byte(row, packed + 4), c = one_byte(row, packed + 8);
	q.scale = from_half(halves) * (float)(group < 4 ? a & 63 : (c & 15) | (a >> 6 << 4));
	q.offset = from_half(halves >> 16) * (float)-(int)(group < 4 ? b & 63 : (c >> 4) | (b >> 6 << 4));
	EACH(i, 2) {
		u32 place = input % 32 + 4 * i;
		q.fields[i] = (word_at(row, block + size - 128 + group / 2 * 32 + place) >> (group % 2 * 4)) & 0x0f0f0f0fu;
		if (five) q.fields[i] |= ((word_at(row, block + 16 + place) >> group) & 0x01010101u) << 4;
	}
	return q;
}

FUNCTION Quantized read_q6(Weights row, u32 input) {
	Quantized q;
	u32 block = input / 256 * 210, side = input % 256 / 128;
	int multiplier = (int)(one_byte(row, block + 192 + input % 256 / 16) ^ 128) - 128;
	q.scale = from_half(two_bytes(row, block + 208)) * (float)multiplier;
	q.offset = q.scale * -32.0f;
	EACH(i, 2) {
		u32 place = input % 128 + 4 * i;
		u32 low = four_bytes(row, block + 64 * side + place % 64) >> (place / 64 * 4);
		u32 top = four_bytes(row, block + 128 + 32 * side + place % 32) >> (place / 32 * 2);
		q.fields[i] = (low & 0x0f0f0f0fu) | ((top & 0x03030303u) << 4);
	}
	return q;
}

FUNCTION Quantized read_quantized(Weights row, u32 type, u32 input) {
	if (type == TYPE_Q8_0) return read_q8(row, input);
	if (type == TYPE_Q6_K) return read_q6(row, input);
	if (type == TYPE_Q4_K || type == TYPE_Q5_K) return read_k(row, type, input);
	return read_small(row, type, input);
}

FUNCTION float4 dequantize(u32 fields, float scale, float offset) {
	float4 levels = FLOAT4((float)(fields & 0xff), (float)((fields >> 8) & 0xff), (float)((fields >> 16) & 0xff), (float)(fields >> 24));
	return add_products(scale, levels, FLOAT4(offset, offset, offset, offset));
}

// Form follows the rows of a matrix whose type has one. form.go writes it, and has only as many levels as there are codes.
typedef struct {
	u32 bits, group_shift, block_shift, scale_number, offset_number, nested;
	u32 scales, offsets, outer_scales, outer_offsets; // where in a row they start
	float levels[256];
} Form;

FUNCTION float number_at(Weights row, u32 start, u32 number, u32 index) {
	u32 offset = start + index * (number == NUMBER_FLOAT32 ? 4 : number >= NUMBER_FLOAT16 ? 2 : 1);
	u32 bits = word_at(row, offset) >> (offset % 4 * 8);
	int extended = (int)((bits & 0xff) ^ 128) - 128;
	if (number == NUMBER_FLOAT32) return from_bits(bits);
	if (number == NUMBER_BFLOAT16) return from_bits(bits << 16);
	if (number == NUMBER_FLOAT16) return from_half(bits);
	if (number == NUMBER_UINT8) return (float)(bits & 0xff);
	if (number == NUMBER_INT8) return (float)extended;
	return from_half(((u32)extended << 7) & 0xbfff) * 256.0f; // E4M3
}

// read_codes gives, in place of each four fields, a stream of four codes.
FUNCTION Quantized read_codes(Weights row, GLOBAL const Form *form, u32 input) {
	u32 group = input >> form->group_shift, block = input >> form->block_shift;
	float scale = number_at(row, form->scales, form->scale_number, group), offset = from_bits(SIGN_BIT);
	if (form->nested) scale *= from_bits(word_at(row, form->outer_scales + 4 * block));
	if (form->offset_number) {
		offset = number_at(row, form->offsets, form->offset_number, group);
		if (form->nested) offset *= from_bits(word_at(row, form->outer_offsets + 4 * block));
	}
	// Eight codes lie within two words, and since the scales follow the codes there always is a second.
	u32 bits = form->bits, start = input / 8 * bits;
	u64 codes = (((u64)word_at(row, start + 4) << 32) | word_at(row, start)) >> (start % 4 * 8);
	Quantized q = {{(u32)codes, (u32)(codes >> (4 * bits))}, scale, offset};
	return q;
}

FUNCTION float form_level(GLOBAL const Form *form, u32 codes, u32 index) {
	return form->levels[(codes >> (index * form->bits)) & ((1u << form->bits) - 1)];
}

FUNCTION Eight read_form(Weights row, GLOBAL const Form *form, u32 input) {
	Quantized q = read_codes(row, form, input);
	float w[8];
	EACH(i, 8) w[i] = fma(q.scale, form_level(form, q.fields[i / 4], i % 4), q.offset);
	Eight weights = {FLOAT4(w[0], w[1], w[2], w[3]), FLOAT4(w[4], w[5], w[6], w[7])};
	return weights;
}

// eight_weights widens a row's weights from an input on, which is a multiple of 8.
FUNCTION Eight eight_weights(Weights row, u32 type, GLOBAL const Form *form, u32 input) {
	if (type == TYPE_WITH_FORM) return read_form(row, form, input);
	Eight weights;
	if (type == TYPE_F32 || type == TYPE_F16 || type == TYPE_BF16) {
		weights.low = four_floats(row, type, input);
		weights.high = four_floats(row, type, input + 4);
		return weights;
	}
	Quantized q = read_quantized(row, type, input);
	weights.low = dequantize(q.fields[0], q.scale, q.offset);
	weights.high = dequantize(q.fields[1], q.scale, q.offset);
	return weights;
}

// A thread takes eight inputs of one token.
KERNEL(ROW_THREADS, 1) embed(ROWS(out), MATRIX, GLOBAL const u32 *tokens) {
	u32 input = (GROUP_X * ROW_THREADS + THREAD) * STEP;
	if (input >= inputs) return;
	Eight weights = EIGHT_WEIGHTS(tokens[GROUP_Y], input);
	FOUR_AT(ROW(out, GROUP_Y) + input) = weights.low;
	FOUR_AT(ROW(out, GROUP_Y) + input + 4) = weights.high;
}

// widen writes the outputs from first on as float32, [tile][input][TILE]. A thread takes eight inputs of one output.
KERNEL(TILE, 1) widen(GLOBAL float *widened, MATRIX, u32 first) {
	u32 input = GROUP_X * STEP, output = first + GROUP_Y * TILE + THREAD;
	Eight weights = {ZEROS, ZEROS};
	if (output < outputs) weights = EIGHT_WEIGHTS(output, input);
	GLOBAL float *to = widened + (GROUP_Y * round_up(inputs, STEP) + input) * TILE + THREAD;
	EACH(i, 4) {
		to[i * TILE] = element_of(weights.low, i);
		to[(i + 4) * TILE] = element_of(weights.high, i);
	}
}

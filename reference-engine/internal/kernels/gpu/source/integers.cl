// The int8 control's linear layers. A row of inputs is runs of 32, each of RUN_WORDS: its codes, the scale, and the sums
// of its first half, its second half and all of it.

#define RUN_WORDS 12
#define CODE_WORDS 8

// A Dot is an exact sum of products of signed bytes.
#ifdef __OPENCL_VERSION__
typedef float Dot;
#define NO_PRODUCTS 0.0f
FUNCTION Dot add_quad(u32 a, u32 b, Dot dot) { return chain4(convert_float4(as_char4(a)), convert_float4(as_char4(b)), dot); }
FUNCTION float value_of(Dot dot) { return dot; }
#else
#ifdef __CUDA_ARCH__
FUNCTION int dp4a(int a, int b, int sum) { // NVRTC has no body for the intrinsic.
	asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
	return sum;
}
#endif
// Counting from ROUNDING_BIAS's bits spares a conversion, which is slow.
typedef int Dot;
#define NO_PRODUCTS 0x4b400000
FUNCTION Dot add_quad(u32 a, u32 b, Dot dot) { return dp4a((int)a, (int)b, dot); }
FUNCTION float value_of(Dot dot) { return from_bits(dot) - ROUNDING_BIAS; }
#endif

// A thread takes one run.
KERNEL(ROW_THREADS, 1) to_integers(ROWS(to), ROWS(from), u32 runs, u32 long_blocks) {
	if (COLUMN >= runs) return;
	GLOBAL const float *block = ROW(from, GROUP_Y) + (long_blocks ? COLUMN / 8 * 8 : COLUMN) * 32;
	u32 magnitude = 0;
	for (u32 i = 0; i < (long_blocks ? SUM_BLOCK : 32); i += 4) {
		float4 four = FOUR_AT(block + i);
		EACH(j, 4) magnitude = max(magnitude, bits_of(element_of(four, j)) & ~SIGN_BIT);
	}
	float largest = from_bits(magnitude);
	float inverse = largest < 0x1p-120f ? 0.0f : 127.0f / largest, scale = largest < 0x1p-120f ? 0.0f : largest / 127.0f;
	if (!long_blocks) scale = round_float16(scale);

	GLOBAL float *run = ROW(to, GROUP_Y) + COLUMN * RUN_WORDS;
	float sums[2] = {0.0f, 0.0f};
	EACH(word, CODE_WORDS) {
		float4 four = FOUR_AT(ROW(from, GROUP_Y) + COLUMN * 32 + word * 4);
		u32 quad = 0;
		EACH(j, 4) {
			float biased = element_of(four, j) * inverse + ROUNDING_BIAS;
			quad |= (bits_of(biased) & 0xff) << (8 * j);
			sums[word / 4] += biased - ROUNDING_BIAS;
		}
		run[word] = from_bits(quad);
	}
	float all = sums[0] + sums[1];
	FOUR_AT(run + CODE_WORDS) = FLOAT4(scale, sums[0], sums[1], long_blocks ? all : all * scale);
}

// eight_levels is eight_weights, but gives each weight's level as a signed byte.
FUNCTION Quantized eight_levels(Weights row, u32 type, GLOBAL const Form *form, u32 input) {
	Quantized q;
	if (type == TYPE_WITH_FORM) {
		q = read_codes(row, form, input);
		EACH(i, 2) {
			u32 quad = 0;
			EACH(j, 4) quad |= ((u32)(int)form_level(form, q.fields[i], j) & 0xff) << (8 * j);
			q.fields[i] = quad;
		}
		return q;
	}
	q = read_quantized(row, type, input);
	u32 zero = type == TYPE_Q8_0 ? 128 : type == TYPE_Q6_K ? 32 : type == TYPE_Q5_0 ? 16 : type == TYPE_Q4_0 ? 8 : 0;
	EACH(i, 2) q.fields[i] = (q.fields[i] + (128 - zero) * 0x01010101u) ^ 0x80808080u;
	return q;
}

// A group takes INTEGER_TILE rows by as many outputs, and a thread 4 by 4 that are a quarter of that apart.
#define QUARTER (INTEGER_TILE / 4)
KERNEL(LINEAR_THREADS, 2)
linear_integers(ROWS(out), ROWS(in), ROWS(bias), u32 has_bias, MATRIX, u32 rows, u32 long_blocks, u32 short_groups, u32 has_offsets) {
	// Each has a run for each row or output. An output's ends in the scale and offset of each half.
	SHARED float4 left[RUN_WORDS / 4][INTEGER_TILE];
	SHARED float4 right[RUN_WORDS / 4][INTEGER_TILE];

	u32 across = THREAD % QUARTER, down = THREAD / QUARTER, top = GROUP_Y * INTEGER_TILE, first = GROUP_X * INTEGER_TILE;
	u32 lane = THREAD % INTEGER_TILE, part = THREAD / INTEGER_TILE; // what the thread fetches
	float totals[4][4], chains[4][4];
	EACH(i, 4) EACH(j, 4) {
		totals[i][j] = has_bias ? ROW(bias, 0)[min(first + across + j * QUARTER, outputs - 1)] : 0.0f;
		chains[i][j] = 0.0f;
	}

	ROLLED for (u32 input = 0; input < inputs; input += 32) {
		Quantized q = eight_levels(WEIGHTS_OF(min(first + lane, outputs - 1)), type, FORM, input + part * STEP);
		BARRIER;
		if (part < RUN_WORDS / 4) left[part][lane] = FOUR_AT(ROW(in, min(top + lane, rows - 1)) + input / 32 * RUN_WORDS + part * 4);
		EACH(i, 2) ((IN_SHARED float *)&right[part / 2][lane])[part % 2 * 2 + i] = from_bits(q.fields[i]);
		if (part % 2 == 0) EACH(i, 2) ((IN_SHARED float *)&right[2][lane])[part + i] = i ? q.offset : q.scale;
		BARRIER;

		bool ends_block = (input + 32) % SUM_BLOCK == 0 || input + 32 == inputs;
		EACH(i, 4) if (top + down + i * QUARTER < rows) EACH(j, 4) {
			float4 trailer = left[2][down + i * QUARTER], numbers = right[2][across + j * QUARTER];
			Dot dot = NO_PRODUCTS;
			EACH(side, 2) {
				float4 x = left[side][down + i * QUARTER], levels = right[side][across + j * QUARTER];
				EACH(k, 4) dot = add_quad(bits_of(element_of(x, k)), bits_of(element_of(levels, k)), dot);
				if (side == 0 && !short_groups) continue;
				float scale = side ? numbers.z : numbers.x, sum = side == 0 ? trailer.y : short_groups ? trailer.z : trailer.w;
				chains[i][j] = fma(value_of(dot), long_blocks ? scale : scale * trailer.x, chains[i][j]);
				if (has_offsets) chains[i][j] = fma(side ? numbers.w : numbers.y, sum, chains[i][j]);
				dot = NO_PRODUCTS;
			}
			if (ends_block) {
				totals[i][j] = fma(chains[i][j], long_blocks ? trailer.x : 1.0f, totals[i][j]);
				chains[i][j] = 0.0f;
			}
		}
	}

	EACH(i, 4) EACH(j, 4) {
		u32 row = top + down + i * QUARTER, output = first + across + j * QUARTER;
		if (row < rows && output < outputs) ROW(out, row)[output] = totals[i][j];
	}
}

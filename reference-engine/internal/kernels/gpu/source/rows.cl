// The kernels in this file treat each row by itself. Unless they say otherwise, a thread takes one value of row GROUP_Y.

#define COLUMN (GROUP_X * ROW_THREADS + THREAD)

// LANES threads take one run of size values. Runs are numbered through all the rows.
KERNEL(ROW_THREADS, 1) normalize_runs(ROWS(out), ROWS(in), ROWS(weight), u32 weighted, u32 size, u32 runs_per_row, u32 runs, float epsilon) {
	SHARED float4 lanes[ROW_THREADS / 4];
	u32 run = COLUMN / LANES, end = run < runs ? size : 0;
	u32 row = min(run, runs - 1) / runs_per_row, start = run % runs_per_row * size;
	GLOBAL const float *x = ROW(in, row) + start;
	float sum = 0.0f;
	_Pragma("unroll 8") for (u32 i = THREAD % LANES; i < end; i += LANES) sum += x[i] * x[i];
	((IN_SHARED float *)lanes)[THREAD] = sum;
	BARRIER;
	float scale = 1.0f / sqrt(lane_total(lanes + THREAD / LANES * (LANES / 4)) / (float)size + epsilon);
	// As out may be in, a read cannot overtake a write, so the reads are made eight at a time.
	for (u32 first = THREAD % LANES; first < end; first += 8 * LANES) {
		float results[8];
		EACH(i, 8) results[i] = first + i * LANES < end ? x[first + i * LANES] * scale * (weighted ? ROW(weight, 0)[first + i * LANES] : 1.0f) : 0.0f;
		EACH(i, 8) if (first + i * LANES < end) ROW(out, row)[start + first + i * LANES] = results[i];
	}
}

// A thread takes one pair.
KERNEL(ROW_THREADS, 1) rotate_heads(ROWS(heads), ROWS(angles), u32 pairs, u32 pairs_per_head, u32 head_size, u32 offset) {
	if (COLUMN >= pairs) return;
	u32 pair = COLUMN % pairs_per_head;
	GLOBAL float *first = ROW(heads, GROUP_Y) + COLUMN / pairs_per_head * head_size + offset + pair;
	float x = first[0], y = first[pairs_per_head];
	float cosine = ROW(angles, GROUP_Y)[pair], sine = ROW(angles, GROUP_Y)[pairs_per_head + pair];
	first[0] = x * cosine - y * sine;
	first[pairs_per_head] = y * cosine + x * sine;
}

// A thread takes one pair in each round.
KERNEL(ROW_THREADS, 1) hadamard(ROWS(values), u32 width, u32 size, float scale) {
	SHARED float all[2 * ROW_THREADS];
	bool inside = 2 * COLUMN < width;
	EACH(i, 2) all[2 * THREAD + i] = inside ? ROW(values, GROUP_Y)[2 * COLUMN + i] : 0.0f;
	for (u32 distance = 1; distance < size; distance *= 2) {
		BARRIER;
		u32 low = 2 * THREAD - THREAD % distance;
		float x = all[low], y = all[low + distance];
		all[low] = x + y;
		all[low + distance] = x - y;
	}
	BARRIER;
	if (inside) EACH(i, 2) ROW(values, GROUP_Y)[2 * COLUMN + i] = all[2 * THREAD + i] * scale;
}

// falling_power is exp2(-|x| * rate), which cannot overflow.
FUNCTION float falling_power(float x, float rate) { return power_of_two(from_bits(bits_of(x) | SIGN_BIT) * rate); }

FUNCTION float power_of_negated(float x) { return falling_power(x, LOG2_E); }

FUNCTION float logistic(float x) {
	float e = power_of_negated(x);
	return (x > 0.0f ? 1.0f : e) / (1.0f + e);
}

FUNCTION float silu_times(float x, float up) {
	float e = power_of_negated(x);
	return (x > x * e ? x : x * e) / (1.0f + e) * up;
}

KERNEL(ROW_THREADS, 1) gate(ROWS(gates), ROWS(up), u32 width) {
	if (COLUMN < width) ROW(gates, GROUP_Y)[COLUMN] = silu_times(ROW(gates, GROUP_Y)[COLUMN], ROW(up, GROUP_Y)[COLUMN]);
}

KERNEL(ROW_THREADS, 1) shaped_gate(ROWS(gates), ROWS(ups), u32 width, float limit, float k0, float k2, float up_offset) {
	if (COLUMN >= width) return;
	float x = ROW(gates, GROUP_Y)[COLUMN], up = ROW(ups, GROUP_Y)[COLUMN];
	x = x > limit ? limit : x;
	up = up > limit ? limit : up < -limit ? -limit : up;
	float k = k0 + k2 * x * x;
	ROW(gates, GROUP_Y)[COLUMN] = silu_times(k * x, (up + up_offset) / k);
}

KERNEL(ROW_THREADS, 1) sigmoid_gate(ROWS(gates), ROWS(up), u32 width) {
	if (COLUMN < width) ROW(gates, GROUP_Y)[COLUMN] = logistic(ROW(gates, GROUP_Y)[COLUMN]) * ROW(up, GROUP_Y)[COLUMN];
}

KERNEL(ROW_THREADS, 1) soft_cap(ROWS(values), u32 width, float rate, float limit) {
	if (COLUMN >= width) return;
	float x = ROW(values, GROUP_Y)[COLUMN], e = falling_power(x, rate);
	ROW(values, GROUP_Y)[COLUMN] = from_bits(bits_of((1.0f - e) / (1.0f + e) * limit) | (bits_of(x) & SIGN_BIT));
}

// A thread takes one value of one run.
KERNEL(ROW_THREADS, 1) copy_runs(ROWS(dst), ROWS(src), u32 count, u32 len, u32 from, u32 from_step, u32 to, u32 to_step) {
	u32 run = COLUMN / len, i = COLUMN % len;
	if (run < count) ROW(dst, GROUP_Y)[to + run * to_step + i] = ROW(src, GROUP_Y)[from + run * from_step + i];
}

KERNEL(ROW_THREADS, 1) add(ROWS(to), ROWS(from), u32 width) {
	if (COLUMN < width) ROW(to, GROUP_Y)[COLUMN] += ROW(from, GROUP_Y)[COLUMN];
}

KERNEL(ROW_THREADS, 1) scale_values(ROWS(values), u32 width, float factor) {
	if (COLUMN < width) ROW(values, GROUP_Y)[COLUMN] *= factor;
}

FUNCTION float round_float16(float x) {
	u32 bits = bits_of(x);
	float size = from_bits(bits & ~SIGN_BIT);
	if (size >= 65520.0f) return from_bits((bits & SIGN_BIT) | 0x7f800000u);
	// Adding a number 2^13 times larger pushes out the 13 bits that float16 lacks.
	float larger = from_bits(max(bits & 0x7f800000u, (127u - 14u) << 23) + (13u << 23));
	return from_bits(bits_of(size + larger - larger) | (bits & SIGN_BIT));
}

FUNCTION float round_bfloat16(float x) {
	u32 bits = bits_of(x);
	return x != x ? x : from_bits((bits + 0x7fff + ((bits >> 16) & 1)) & 0xffff0000u);
}

FUNCTION float round_float8(float x) {
	u32 bits = bits_of(x);
	float size = from_bits(bits & ~SIGN_BIT);
	if (!(size < 0x1p100f)) return x;
	float larger = from_bits(max(bits & 0x7f800000u, (127u - 6u) << 23) + (20u << 23));
	return from_bits(bits_of(size + larger - larger) | (bits & SIGN_BIT));
}

KERNEL(ROW_THREADS, 1) round_values(ROWS(to), ROWS(from), u32 width, u32 format) {
	if (COLUMN >= width) return;
	float x = ROW(from, GROUP_Y)[COLUMN];
	if (format == FORMAT_FLOAT8) x = round_float8(x);
	ROW(to, GROUP_Y)[COLUMN] = format == FORMAT_FLOAT16 ? round_float16(x) : format == FORMAT_BFLOAT16 ? round_bfloat16(x) : x;
}

// Of two values, extreme_of returns the one of larger magnitude, or else the first.
FUNCTION float extreme_of(float first, float second) {
	return (bits_of(second) & ~SIGN_BIT) > (bits_of(first) & ~SIGN_BIT) ? second : first;
}

// round_blocks is for the integer formats, whose blocks are runs of 32 or all of a group's values.
KERNEL(ROW_THREADS, 1) round_blocks(ROWS(to), ROWS(from), u32 width, u32 format) {
	SHARED float values[ROW_THREADS];
	SHARED float extremes[ROW_THREADS / 32];
	float x = COLUMN < width ? ROW(from, GROUP_Y)[COLUMN] : 0.0f, extreme = 0.0f;
	values[THREAD] = x;
	BARRIER;
	if (THREAD % 32 == 0) {
		for (u32 i = 0; i < 32; i++) extreme = extreme_of(extreme, values[THREAD + i]);
		extremes[THREAD / 32] = extreme;
	}
	BARRIER;
	extreme = extremes[THREAD / 32];
	if (format == FORMAT_INT8_BLOCK256) EACH(i, ROW_THREADS / 32) extreme = extreme_of(extreme, extremes[i]);

	bool four_bits = format == FORMAT_INT4_BLOCK32;
	float largest = from_bits(bits_of(extreme) & ~SIGN_BIT);
	float limit = four_bits ? -8.0f : 127.0f, at_limit = four_bits ? extreme : largest;
	float scale = format == FORMAT_INT8_BLOCK256 ? at_limit / limit : round_float16(at_limit / limit);
	float level = x * (limit / at_limit) + ROUNDING_BIAS - ROUNDING_BIAS;
	if (four_bits && level > 7.0f) level = 7.0f;
	if (COLUMN < width) ROW(to, GROUP_Y)[COLUMN] = largest < 0x1p-120f ? 0.0f : level * scale;
}

// The kernels of a delta net. Those with a state take one run.

FUNCTION float softplus(float x) {
	float e = power_of_negated(x);
	float ratio = e / (2.0f + e), series = 0.0f;
	EACH(i, 7) series = fma(series, ratio * ratio, 2.0f / (float)(13 - 2 * i));
	return fma(series, ratio, x > 0.0f ? x : 0.0f);
}

// CONVOLVED numbers the state's rows first, and then the run's.
#define CONVOLVED(row) ((row) >= kept ? ROW(in, (row) - kept)[COLUMN] : ROW(from, 0)[(row) * width + COLUMN])

KERNEL(ROW_THREADS, 1) convolve(ROWS(out), ROWS(in), ROWS(taps), ROWS(from), ROWS(to), u32 width, u32 rows, u32 kept) {
	if (COLUMN >= width) return;
	float x = CONVOLVED(GROUP_Y) * ROW(taps, 0)[COLUMN];
	for (u32 tap = 1; tap <= kept; tap++) x += CONVOLVED(GROUP_Y + tap) * ROW(taps, tap)[COLUMN];
	ROW(out, GROUP_Y)[COLUMN] = silu_times(x, 1.0f);
	if (GROUP_Y == 0) for (u32 row = 0; row < kept; row++) ROW(to, 0)[row * width + COLUMN] = CONVOLVED(rows + row);
}

// LANES threads take one head of row GROUP_Y.
KERNEL(ROW_THREADS, 1) normalize_l2(ROWS(heads), u32 width, u32 size, float epsilon, float scale) {
	SHARED float4 lanes[ROW_THREADS / 4];
	u32 start = COLUMN / LANES * size, end = min(start + size, width);
	GLOBAL float *x = ROW(heads, GROUP_Y);
	float sum = 0.0f;
	for (u32 i = start + THREAD % LANES; i < end; i += LANES) sum += x[i] * x[i];
	((IN_SHARED float *)lanes)[THREAD] = sum;
	BARRIER;
	float factor = scale / sqrt(lane_total(lanes + THREAD / LANES * (LANES / 4)) + epsilon);
	for (u32 i = start + THREAD % LANES; i < end; i += LANES) x[i] *= factor;
}

KERNEL(ROW_THREADS, 1) delta_gates(ROWS(decays), ROWS(strengths), ROWS(rates), ROWS(bias), u32 width, u32 heads, float lowest) {
	if (COLUMN >= width) return;
	float x = ROW(decays, GROUP_Y)[COLUMN] + ROW(bias, 0)[COLUMN], rate = ROW(rates, 0)[COLUMN];
	ROW(decays, GROUP_Y)[COLUMN] = power_of_negated(lowest == 0.0f ? rate * softplus(x) : lowest * logistic(-rate * x));
	if (COLUMN < heads) ROW(strengths, GROUP_Y)[COLUMN] = logistic(ROW(strengths, GROUP_Y)[COLUMN]);
}

// A group takes strip GROUP_X of head GROUP_Y through all the rows. A thread has a column of it to itself, so none waits.
KERNEL(DELTA_STRIP, 1) delta_rule(ROWS(out), ROWS(queries), ROWS(keys), ROWS(values), ROWS(decays), ROWS(strengths), ROWS(from), ROWS(to),
		u32 rows, u32 key_heads, u32 sharing, u32 key_size, u32 value_size, u32 decay_size, u32 format) {
	SHARED float strip[MAX_DELTA_KEY_SIZE * DELTA_STRIP];
	IN_SHARED float *state = strip + THREAD;
	u32 stored = (GROUP_Y * round_up(value_size, DELTA_STRIP) + GROUP_X * DELTA_STRIP) * key_size + THREAD;
	u32 element = GROUP_X * DELTA_STRIP + THREAD, column = GROUP_Y * value_size + element;
	u32 key_start = GROUP_Y / sharing % key_heads * key_size, decay_step = decay_size > 1;
	for (u32 i = 0; i < key_size; i++) state[i * DELTA_STRIP] = ROW(from, 0)[stored + i * DELTA_STRIP];
	for (u32 row = 0; row < (element < value_size ? rows : 0); row++) {
		GLOBAL const float *key = ROW(keys, row) + key_start, *query = ROW(queries, row) + key_start;
		GLOBAL const float *decay = ROW(decays, row) + GROUP_Y * decay_size;
		float recalled = 0.0f, sum = 0.0f;
		_Pragma("unroll 8") for (u32 i = 0; i < key_size; i++) recalled = fma(key[i] * decay[i * decay_step], state[i * DELTA_STRIP], recalled);
		float change = (ROW(values, row)[column] - recalled) * ROW(strengths, row)[GROUP_Y];
		_Pragma("unroll 8") for (u32 i = 0; i < key_size; i++) {
			float s = fma(key[i], change, state[i * DELTA_STRIP] * decay[i * decay_step]);
			state[i * DELTA_STRIP] = s = format == FORMAT_BFLOAT16 ? round_bfloat16(s) : s;
			sum = fma(query[i], s, sum);
		}
		ROW(out, row)[column] = sum;
	}
	for (u32 i = 0; i < key_size; i++) ROW(to, 0)[stored + i * DELTA_STRIP] = state[i * DELTA_STRIP];
}

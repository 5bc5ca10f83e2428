// The kernels of hyper-connections.

// balance divides each of n lines, which start apart values from one another, by its sum + epsilon.
FUNCTION void balance(GLOBAL float *matrix, u32 n, u32 apart, u32 step, float epsilon) {
	ROLLED for (u32 line = 0; line < n; line++) {
		float sum = 0.0f;
		ROLLED for (u32 i = 0; i < n; i++) sum += matrix[line * apart + i * step];
		ROLLED for (u32 i = 0; i < n; i++) matrix[line * apart + i * step] /= sum + epsilon;
	}
}

// A thread takes one row.
KERNEL(ROW_THREADS, 1) sinkhorn(ROWS(mixes), ROWS(scales), ROWS(bases), u32 rows, u32 n, u32 rounds, float epsilon) {
	if (COLUMN >= rows) return;
	GLOBAL float *values = ROW(mixes, COLUMN), *matrix = values + 2 * n;
	ROLLED for (u32 i = 0; i < (2 + n) * n; i++) values[i] = values[i] * ROW(scales, 0)[i] + ROW(bases, 0)[i];
	ROLLED for (u32 line = 0; line < n; line++) {
		values[line] = logistic(values[line]) + epsilon;
		values[n + line] = 2.0f * logistic(values[n + line]);
		float largest = MINUS_INFINITY;
		ROLLED for (u32 i = 0; i < n; i++) largest = fmax(largest, matrix[line * n + i]);
		ROLLED for (u32 i = 0; i < n; i++) matrix[line * n + i] = power_of_negated(matrix[line * n + i] - largest);
	}
	balance(matrix, n, n, 1, 0.0f);
	ROLLED for (u32 i = 0; i < n * n; i++) matrix[i] += epsilon;
	ROLLED for (u32 turn = 1; turn < 2 * rounds; turn++) balance(matrix, n, turn % 2 ? 1 : n, turn % 2 ? n : 1, epsilon);
}

KERNEL(ROW_THREADS, 1) read_streams(ROWS(out), ROWS(streams), ROWS(mixes), u32 width, u32 n) {
	if (COLUMN >= width) return;
	float sum = 0.0f;
	for (u32 i = 0; i < n; i++) sum += ROW(streams, GROUP_Y)[i * width + COLUMN] * ROW(mixes, GROUP_Y)[i];
	ROW(out, GROUP_Y)[COLUMN] = sum;
}

KERNEL(ROW_THREADS, 1) write_streams(ROWS(streams), ROWS(update), ROWS(mixes), u32 width, u32 n) {
	if (COLUMN >= width) return;
	GLOBAL float *values = ROW(streams, GROUP_Y) + COLUMN, *weights = ROW(mixes, GROUP_Y);
	float old[MAX_STREAMS];
	EACH(from, MAX_STREAMS) old[from] = from < n ? values[from * width] : 0.0f;
	ROLLED for (u32 to = 0; to < n; to++) {
		float sum = 0.0f;
		EACH(from, MAX_STREAMS) if (from < n) sum += old[from] * weights[(2 + from) * n + to];
		values[to * width] = sum + ROW(update, GROUP_Y)[COLUMN] * weights[n + to];
	}
}

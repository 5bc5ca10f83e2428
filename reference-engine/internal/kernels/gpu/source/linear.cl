// linear_tiles multiplies by widened weights. A group takes TILE rows by TILE outputs, and a thread 8 by 8, as four
// squares half a tile apart. The next STEP inputs are fetched while the current ones are multiplied.
//
// Only the current block's chains are in registers. The totals are in out, where one visit for every SUM_BLOCK inputs
// costs little, and leaves room for a second group on the multiprocessor.
KERNEL(LINEAR_THREADS, 2)
linear_tiles(ROWS(out), ROWS(in), ROWS(bias), u32 has_bias, GLOBAL const float *widened, u32 rows, u32 outputs, u32 inputs, u32 first) {
	// Both are [input][row or output]. The padding spreads the transposing writes over the banks.
	SHARED float4 left[2][STEP][TILE / 4 + 1];
	SHARED float4 right[2][STEP][TILE / 4];

	// 32 neighbouring threads cover 4 by 8 squares, which needs the fewest distinct reads.
	u32 t = THREAD, across = t % 8 + t / 32 % 2 * 8, down = t / 8 % 4 + t / 64 * 4;
	u32 top = GROUP_X * TILE, depth = round_up(inputs, STEP);
	GLOBAL const float *next_in = ROW(in, min(top + t / 2, rows - 1)) + t % 2 * 4;
	GLOBAL const float *next_weights = widened + GROUP_Y * depth * TILE + t * 4;
	float4 fetched_in = FOUR_AT(next_in), fetched_weights = FOUR_AT(next_weights);

	// In out, a thread touches only its own squares.
	u32 output = first + GROUP_Y * TILE + across * 4;
#define EACH_FOUR_OUTPUTS \
	ROLLED for (u32 i = 0, row = top + down * 4; i < 8 && row < rows; i++, row = top + i / 4 * TILE / 2 + down * 4 + i % 4) \
		ROLLED for (u32 four = output; four < min(output + TILE, outputs); four += TILE / 2)
	EACH_FOUR_OUTPUTS FOUR_AT(ROW(out, row) + four) = has_bias ? FOUR_AT(ROW(bias, 0) + four) : ZEROS;

	ROLLED for (u32 block = 0; block < depth; block += SUM_BLOCK) {
		float4 chains[8][2];
		EACH(i, 8) EACH(j, 2) chains[i][j] = ZEROS;

		ROLLED for (u32 input = block; input < min(block + SUM_BLOCK, depth); input += STEP) {
			u32 side = input / STEP % 2;
			EACH(i, 4) ((IN_SHARED float *)left[side][t % 2 * 4 + i])[t / 2] = element_of(fetched_in, i);
			right[side][t / 32][t % 32] = fetched_weights;
			BARRIER;
			if (input + STEP < depth) {
				next_in += STEP;
				next_weights += STEP * TILE;
				fetched_in = FOUR_AT(next_in);
				fetched_weights = FOUR_AT(next_weights);
			}
			EACH(k, STEP) {
				float4 x[2], weights[2];
				EACH(j, 2) {
					x[j] = left[side][k][down + j * TILE / 8];
					weights[j] = right[side][k][across + j * TILE / 8];
				}
				EACH(i, 8) EACH(j, 2) chains[i][j] = add_products(element_of(x[i / 4], i % 4), weights[j], chains[i][j]);
			}
		}

		// Reading a square's rows before writing any lets the reads overlap.
		EACH(square, 2) EACH(j, 2) {
			u32 row = top + square * TILE / 2 + down * 4;
			GLOBAL float *corner = ROW(out, row) + output + j * TILE / 2;
			bool inside = output + j * TILE / 2 < outputs;
			float4 totals[4];
			EACH(i, 4) {
				totals[i] = ZEROS;
				if (inside && row + i < rows) totals[i] = FOUR_AT(corner + i * out_stride);
			}
			EACH(i, 4) if (inside && row + i < rows) FOUR_AT(corner + i * out_stride) = add4(totals[i], chains[square * 4 + i][j]);
		}
	}

	// An infinite input would otherwise leave NaN in the padding for good.
	EACH_FOUR_OUTPUTS for (u32 column = outputs; column < four + 4; column++) ROW(out, row)[column] = 0.0f;
}

#define BLOCKS_AT_ONCE (LINEAR_THREADS / PANEL)

// linear_rows is for batches too small to repay widening. A group takes FEW_ROWS rows by one panel. Each thread runs
// the chains of one output through one block, and then the first threads add the blocks in order.
KERNEL(LINEAR_THREADS, 2) linear_rows(ROWS(out), ROWS(in), ROWS(bias), u32 has_bias, MATRIX, u32 rows) {
	SHARED float finished[FEW_ROWS][BLOCKS_AT_ONCE][PANEL];

	u32 lane = THREAD % PANEL, part = THREAD / PANEL, output = GROUP_X * PANEL + lane;
	u32 top = GROUP_Y * FEW_ROWS, count = min(rows - top, (u32)FEW_ROWS);
	bool adds = part < count && output < outputs; // for the row numbered part
	float total = adds && has_bias ? ROW(bias, 0)[output] : 0.0f;

	for (u32 start = 0; start < inputs; start += BLOCKS_AT_ONCE * SUM_BLOCK) {
		float chains[FEW_ROWS];
		EACH(i, FEW_ROWS) chains[i] = 0.0f;
		u32 block = start + part * SUM_BLOCK;
		for (u32 input = block; input < min(block + SUM_BLOCK, inputs); input += STEP) {
			Eight weights = EIGHT_WEIGHTS(output, input);
			EACH(i, FEW_ROWS) if (i < count) {
				GLOBAL const float *x = ROW(in, top + i) + input;
				chains[i] = chain4(FOUR_AT(x + 4), weights.high, chain4(FOUR_AT(x), weights.low, chains[i]));
			}
		}
		EACH(i, FEW_ROWS) finished[i][part][lane] = chains[i];
		BARRIER;
		if (adds) {
			for (u32 i = 0; i < BLOCKS_AT_ONCE && start + i * SUM_BLOCK < inputs; i++) total += finished[part][i][lane];
		}
		BARRIER;
	}
	if (adds) ROW(out, top + part)[output] = total;
}

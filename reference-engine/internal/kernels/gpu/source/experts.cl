// A pick is three words: a row, a weight, and whether the row's sum starts here. A thread takes one value of pick GROUP_Y.

KERNEL(ROW_THREADS, 1) gather_rows(ROWS(to), ROWS(from), u32 width, GLOBAL const u32 *picks) {
	if (COLUMN < width) ROW(to, GROUP_Y)[COLUMN] = ROW(from, picks[3 * GROUP_Y])[COLUMN];
}

KERNEL(ROW_THREADS, 1) combine_rows(ROWS(sums), ROWS(from), u32 width, GLOBAL const u32 *picks) {
	if (COLUMN >= width) return;
	GLOBAL const u32 *pick = picks + 3 * GROUP_Y;
	GLOBAL float *sum = ROW(sums, pick[0]) + COLUMN;
	*sum = (pick[2] ? 0.0f : *sum) + ROW(from, GROUP_Y)[COLUMN] * from_bits(pick[1]);
}

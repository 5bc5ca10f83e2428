// quantize_inputs has groups that divide the threads, or one that is the row rounded up to them. The largest level
// tells the format.
KERNEL(ROW_THREADS, 1) quantize_inputs(ROWS(to), ROWS(from), u32 width, u32 group_len, u32 power_of_two_scale,
		float fixed, float nested, float top, float least, float most) {
	SHARED u32 largest_seen[ROW_THREADS];
	u32 start = COLUMN / group_len * group_len, sharers = min(group_len, (u32)ROW_THREADS), largest = 0;
	for (u32 i = start + THREAD % sharers; i < min(start + group_len, width); i += sharers)
		largest = max(largest, bits_of(ROW(from, GROUP_Y)[i]) & ~SIGN_BIT);
	largest_seen[THREAD] = largest;
	BARRIER;
	if (COLUMN >= width) return;
	for (u32 i = 0; i < sharers; i++) largest = max(largest, largest_seen[THREAD / sharers * sharers + i]);

	float scale = from_bits(largest) / top;
	if (power_of_two_scale) scale = from_bits((bits_of(scale) + 0x7fffffu) & 0x7f800000u);
	else if (fixed != 0.0f) scale = fixed;
	else if (nested != 0.0f) scale = round_float8(scale / nested > 448.0f ? 448.0f : scale / nested) * nested;

	float level = ROW(from, GROUP_Y)[COLUMN] / scale;
	level = level < least ? least : level > most ? most : level;
	float larger = top == 6.0f ? from_bits(max(bits_of(level) & 0x7f800000u, 127u << 23) + (45u << 22)) : ROUNDING_BIAS;
	level = top == 448.0f ? round_float8(level) : level + larger - larger;
	ROW(to, GROUP_Y)[COLUMN] = scale < 0x1p-120f ? 0.0f : level * scale;
}

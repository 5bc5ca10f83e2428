// A thread takes one row, which is one small key.
KERNEL(ROW_THREADS, 1) standardize(ROWS(values), ROWS(weight), ROWS(bias), u32 rows, u32 width, float epsilon) {
	if (COLUMN >= rows) return;
	GLOBAL float *x = ROW(values, COLUMN);
	float sum = 0.0f, squares = 0.0f;
	for (u32 i = 0; i < width; i++) sum += x[i];
	float mean = sum / (float)width;
	for (u32 i = 0; i < width; i++) squares += (x[i] - mean) * (x[i] - mean);
	float scale = 1.0f / sqrt(squares / (float)width + epsilon);
	for (u32 i = 0; i < width; i++) x[i] = (x[i] - mean) * scale * ROW(weight, 0)[i] + ROW(bias, 0)[i];
}

// The other kernels take jobs of one row, and pages that have only keys.

// A thread takes one element. gate_cache is another layer of the same pages.
KERNEL(ROW_THREADS, 1) pool_keys(ROWS(out), ROWS(bias), u32 pool_len, CACHE, GLOBAL const float *gate_cache, JOBS) {
	if (COLUMN >= head_size) return;
	Job job = THIS_JOB;
	float mean = 0.0f;
	if ((job.position + 1) % pool_len == 0) {
		u32 start = job.position + 1 - pool_len;
		float largest = MINUS_INFINITY, sum = 0.0f;
		ROLLED for (u32 i = 0; i < pool_len; i++) {
			u64 at = (u64)place_of(table, job, start + i) * PADDED_HEAD + COLUMN;
			largest = fmax(largest, gate_cache[at] + ROW(bias, i)[COLUMN]);
		}
		ROLLED for (u32 i = 0; i < pool_len; i++) {
			u64 at = (u64)place_of(table, job, start + i) * PADDED_HEAD + COLUMN;
			float weight = power_of_two((gate_cache[at] + ROW(bias, i)[COLUMN] - largest) * LOG2_E);
			sum += weight;
			mean += weight * cache[at];
		}
		mean /= sum;
	}
	ROW(out, job.row)[COLUMN] = mean;
}

#define HEADS_AT_ONCE 8

// A group takes one row, and a thread a run of its pools, whose scores only it touches.
KERNEL(ROW_THREADS, 1)
select_pools(ROWS(queries), ROWS(weights), u32 query_heads, CACHE, JOBS, SELECTION, GLOBAL float *all_scores, u32 scores_stride) {
	SHARED u64 counts[ROW_THREADS + LANES];
	Job job = THIS_JOB;
	u32 total = pools + job.skipped / pool_len, run = (total + ROW_THREADS - 1) / ROW_THREADS;
	u32 first = min(THREAD * run, total), mine = min(run, total - first);
	GLOBAL float *scores = all_scores + GROUP_Y * scores_stride + THREAD;

	ROLLED for (u32 i = 0; i < mine; i++) {
		GLOBAL const float *key = KEY_AT(place_of(table, job, (first + i + 1) * pool_len - 1), 0);
		float score = 0.0f;
		ROLLED for (u32 head = 0; head < query_heads; head += HEADS_AT_ONCE) {
			float chains[HEADS_AT_ONCE];
			EACH(h, HEADS_AT_ONCE) chains[h] = 0.0f;
			ROLLED for (u32 element = 0; element < head_size; element += 4) {
				float4 four = FOUR_AT(key + element);
				EACH(h, HEADS_AT_ONCE) {
					chains[h] = chain4(FOUR_AT(ROW(queries, job.row) + min(head + h, query_heads - 1) * head_size + element), four, chains[h]);
				}
			}
			EACH(h, HEADS_AT_ONCE) if (head + h < query_heads) score += ROW(weights, job.row)[head + h] * fmax(chains[h], 0.0f);
		}
		scores[i * ROW_THREADS] = score;
	}

	// Find, from its highest bit down, a threshold that just enough ranks reach.
	u64 threshold = 0, bit = (u64)1 << 63;
	u32 taken = mine;
	ROLLED for (u32 reached = total; reached > pools; bit >>= 1) {
		u32 count = 0;
		for (u32 i = 0; i < mine; i++) count += rank_of(scores[i * ROW_THREADS], first + i) >= (threshold | bit) ? 1 : 0;
		u32 sum = (u32)of_all(count, true, counts);
		if (sum >= pools) {
			threshold |= bit;
			reached = sum;
			taken = count;
		}
	}

	BARRIER;
	counts[THREAD] = taken;
	BARRIER;
	u32 next = job.chosen;
	for (u32 t = 0; taken > 0 && t < THREAD; t++) next += (u32)counts[t];
	for (u32 i = 0; i < mine; i++) {
		if (rank_of(scores[i * ROW_THREADS], first + i) >= threshold) chosen[next++] = (float)(first + i);
	}
}

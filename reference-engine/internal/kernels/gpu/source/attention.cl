// A layer's cache is [place][keys, values][head][element], where a place is a page's number * PAGE_LEN + a slot in it.
// Heads are padded with zeros to a multiple of 4. Slots that were never stored may hold anything.
// Where value_heads is 0, a value is the start of its key.

#define CACHE GLOBAL float *cache, u32 heads, u32 value_heads, u32 head_size
#define PADDED_HEAD round_up(head_size, 4)
#define KEY_AT(place, head) (cache + (u64)(place) * ((heads + value_heads) * PADDED_HEAD) + (head) * PADDED_HEAD)
#define VALUE_AT(place, head) KEY_AT(place, value_heads + (head))

KERNEL(ROW_THREADS, 1) store(ROWS(keys), ROWS(values), CACHE, GLOBAL const u32 *places) {
	u32 head = COLUMN / head_size, element = COLUMN % head_size;
	if (head >= heads) return;
	KEY_AT(places[GROUP_Y], head)[element] = ROW(keys, GROUP_Y)[COLUMN];
	VALUE_AT(places[GROUP_Y], head)[element] = ROW(values, GROUP_Y)[COLUMN];
}

// Job is some rows of one sequence, as attention.go writes it. pages and path are offsets in the table that holds it.
typedef struct {
	u32 row, rows;
	u32 position;   // of the first row
	u32 window;     // never 0
	u32 pages;      // the sequence's page numbers
	u32 tree_start; // the first position that is not in its own slot
	u32 path;       // the slots of the positions from there on
	u32 skipped;    // how many positions its selection leaves out; 0 unless it is one row
	u32 chosen;     // the offset of its pools in the selection
} Job;

#define JOBS GLOBAL const u32 *table, u32 jobs
#define THIS_JOB (((GLOBAL const Job *)(table + jobs))[GROUP_Y])

#define SELECTION GLOBAL float *chosen, u32 pools, u32 pool_len
#define ATTENTION ROWS(out), ROWS(queries), CACHE, SELECTION, ROWS(sinks), u32 has_sinks, u32 group, u32 value_size, float scale, JOBS

FUNCTION u32 place_of(GLOBAL const u32 *table, Job job, u32 position) {
	u32 slot = position < job.tree_start ? position : table[job.path + position - job.tree_start];
	return table[job.pages + slot / PAGE_LEN] * PAGE_LEN + slot % PAGE_LEN;
}

// Attention numbers a job's keys without those that it skips.
FUNCTION u32 position_of(Job job, u32 key, SELECTION) {
	if (job.skipped == 0 || key >= pools * pool_len) return key + job.skipped;
	return (u32)chosen[job.chosen + key / pool_len] * pool_len + key % pool_len;
}
#define PLACE_OF_KEY(key) place_of(table, job, position_of(job, key, chosen, pools, pool_len))

FUNCTION u32 first_visible(u32 position, u32 window) { return position < window ? 0 : position + 1 - window; }

// Softmax is a sum of weights in units of 2^exponent, and the factors that brought its last two terms to that unit.
typedef struct { float exponent, sum, total_factor, part_factor; } Softmax;

FUNCTION Softmax no_pages(GLOBAL const float *sink, u32 has_sink) {
	Softmax s = {MINUS_INFINITY, 0.0f, 0.0f, 0.0f};
	if (has_sink) {
		s.exponent = rint(*sink * LOG2_E);
		s.sum = power_of_two(fma(*sink, LOG2_E, -s.exponent));
	}
	return s;
}

FUNCTION float merged(Softmax s, float total, float part) { return total * s.total_factor + part * s.part_factor; }

// A page that a query cannot see has the exponent minus infinity, and changes nothing.
FUNCTION Softmax with_page(Softmax s, float exponent, float sum) {
	float larger = fmax(s.exponent, exponent);
	s.total_factor = s.exponent == larger ? 1.0f : power_of_two(s.exponent - larger);
	s.part_factor = exponent == larger ? 1.0f : power_of_two(exponent - larger);
	s.exponent = larger;
	s.sum = merged(s, s.sum, sum);
	return s;
}

#define ELEMENTS_PER_THREAD ((MAX_HEAD_SIZE + PAGE_LEN - 1) / PAGE_LEN)

// attend_row takes one query of one head: a token of a reply, or a node of a tree. For each page, a thread first takes
// one key and then a few elements of the values.
KERNEL(PAGE_LEN, 1) attend_row(ATTENTION) {
	SHARED float4 query[ELEMENTS_PER_THREAD * PAGE_LEN / 4];
	SHARED float4 largest[LANES / 4];
	SHARED float4 sums[LANES / 4];
	SHARED float weights[PAGE_LEN];
	SHARED u32 places[PAGE_LEN];

	Job job = THIS_JOB;
	u32 t = THREAD, head = GROUP_X / group, from = first_visible(job.position, job.window), to = job.position + 1 - job.skipped;
	float totals[ELEMENTS_PER_THREAD];
	EACH(i, ELEMENTS_PER_THREAD) {
		u32 element = t + i * PAGE_LEN;
		((IN_SHARED float *)query)[element] = element < head_size ? ROW(queries, job.row)[GROUP_X * head_size + element] : 0.0f;
		totals[i] = 0.0f;
	}
	Softmax softmax = no_pages(ROW(sinks, 0) + GROUP_X, has_sinks);
	BARRIER;

	for (u32 start = from / PAGE_LEN * PAGE_LEN; start < to; start += PAGE_LEN) {
		bool visible = start + t >= from && start + t < to;
		float score = MINUS_INFINITY;
		if (visible) {
			u32 place = PLACE_OF_KEY(start + t);
			places[t] = place;
			score = 0.0f;
			_Pragma("unroll 8") for (u32 i = 0; i < PADDED_HEAD / 4; i++) score = chain4(query[i], FOUR_AT(KEY_AT(place, head) + 4 * i), score);
		}
		weights[t] = score;
		BARRIER;
		if (t < LANES) {
			float most = score;
			EACH(i, PAGE_LEN / LANES) most = fmax(most, weights[t + i * LANES]);
			((IN_SHARED float *)largest)[t] = most;
		}
		BARRIER;
		float exponent = rint(lane_largest(largest) * scale);
		weights[t] = visible ? power_of_two(fma(score, scale, -exponent)) : 0.0f;
		BARRIER;
		if (t < LANES) {
			float sum = 0.0f;
			EACH(i, PAGE_LEN / LANES) sum += weights[t + i * LANES];
			((IN_SHARED float *)sums)[t] = sum;
		}
		float parts[ELEMENTS_PER_THREAD];
		EACH(i, ELEMENTS_PER_THREAD) {
			u32 element = t + i * PAGE_LEN, end = element < value_size ? min(to - start, (u32)PAGE_LEN) : 0;
			float part = 0.0f;
			_Pragma("unroll 16") for (u32 key = max(from, start) - start; key < end; key++) {
				part = fma(weights[key], VALUE_AT(places[key], head)[element], part);
			}
			parts[i] = part;
		}
		BARRIER;
		softmax = with_page(softmax, exponent, lane_total(sums));
		EACH(i, ELEMENTS_PER_THREAD) totals[i] = merged(softmax, totals[i], parts[i]);
	}
	EACH(i, ELEMENTS_PER_THREAD) {
		u32 element = t + i * PAGE_LEN;
		if (element < value_size) ROW(out, job.row)[GROUP_X * value_size + element] = totals[i] / softmax.sum;
	}
}

// attend_tile takes up to QUERY_TILE consecutive queries of one head, a page at a time. A thread has the 8 queries
// down + 8i. It scores them against the 8 keys lane + 16j, which are one lane of the lane sum, and then sums 4 elements
// of the values for them. Thread q also keeps the Softmax of query q. As in linear_tiles the totals are in out, so one
// kernel serves every head size.
//
// With across_heads, the queries are instead consecutive heads of one row, which all read the only head of the cache.
// That row may be a node, or have a selection.
KERNEL(PAGE_LEN, 3) attend_tile(ATTENTION, u32 across_heads) {
	// The steps take turns with this memory. Sizes are in fours, and rows of 9 keep threads on different banks.
	SHARED float4 stage[2048];
	IN_SHARED float4 *staged_queries = stage, *staged_keys = stage + QUERY_TILE * 9; // [query or key][9]
	IN_SHARED float4 *lanes = stage;                                                 // [query][5]
	IN_SHARED float *shifts = (IN_SHARED float *)(stage + QUERY_TILE * 5);           // [query]
	IN_SHARED Softmax *softmaxes = (IN_SHARED Softmax *)stage;                       // [query]
	IN_SHARED float4 *weights = stage, *staged_values = stage + QUERY_TILE * 16;     // [query or key][16]

	Job job = THIS_JOB;
	u32 t = THREAD, lane = t % LANES, down = t / LANES, head = GROUP_X / group;
	u32 last = job.position - job.skipped, end = last + job.rows; // last is the last key of the first query
	u32 first_head = across_heads ? GROUP_X * QUERY_TILE : GROUP_X;
	u32 count = across_heads ? min(group - first_head, (u32)QUERY_TILE) : job.rows;
	u32 query_step = across_heads ? head_size : queries_stride, out_step = across_heads ? value_size : out_stride;
	u32 first_page = first_visible(job.position, job.window) / PAGE_LEN * PAGE_LEN;
	GLOBAL float *corner = ROW(out, job.row) + first_head * value_size;
	Softmax softmax = no_pages(ROW(sinks, 0) + first_head + (across_heads ? min(t, count - 1) : 0), has_sinks);
#define PLACE_IN_PAGE(key) (across_heads ? PLACE_OF_KEY(start + (key)) : place + (key))

	ROLLED for (u32 start = first_page; start < end; start += PAGE_LEN) {
		u32 place = table[job.pages + start / PAGE_LEN] * PAGE_LEN, slots = end - start;
		float scores[8][8];
		EACH(i, 8) EACH(j, 8) scores[i][j] = 0.0f;

		ROLLED for (u32 first = 0; first < head_size; first += 32) {
			BARRIER;
			EACH(i, 16) {
				u32 query = i * 4 + t / 32, element = first + t % 32;
				((IN_SHARED float *)(staged_queries + query * 9))[t % 32] =
					query < count && element < head_size ? ROW(queries, job.row)[query * query_step + first_head * head_size + element] : 0.0f;
			}
			EACH(i, 8) {
				u32 key = i * 16 + t / 8, element = first + t % 8 * 4;
				float4 four = ZEROS;
				if (key < slots && element < head_size) four = FOUR_AT(KEY_AT(PLACE_IN_PAGE(key), head) + element);
				staged_keys[key * 9 + t % 8] = four;
			}
			BARRIER;
			ROLLED for (u32 k = 0; k < min(8u, (PADDED_HEAD - first) / 4); k++) {
				float4 query[8];
				EACH(i, 8) query[i] = staged_queries[(down + 8 * i) * 9 + k];
				EACH(j, 8) {
					float4 key = staged_keys[(lane + LANES * j) * 9 + k];
					EACH(i, 8) scores[i][j] = chain4(query[i], key, scores[i][j]);
				}
			}
		}

		BARRIER;
		EACH(i, 8) {
			u32 position = last + (across_heads ? 0 : down + 8 * i);
			float most = MINUS_INFINITY;
			EACH(j, 8) {
				// For a later key the difference wraps around, and exceeds every window.
				if (position - (start + lane + LANES * j) >= job.window) scores[i][j] = MINUS_INFINITY;
				most = fmax(most, scores[i][j]);
			}
			((IN_SHARED float *)(lanes + (down + 8 * i) * 5))[lane] = most;
		}
		BARRIER;
		float exponent = 0.0f;
		if (t < QUERY_TILE) {
			exponent = rint(lane_largest(lanes + t * 5) * scale);
			shifts[t] = exponent == MINUS_INFINITY ? 0.0f : -exponent;
		}
		BARRIER;
		EACH(i, 8) {
			float sum = 0.0f, shift = shifts[down + 8 * i];
			EACH(j, 8) {
				scores[i][j] = power_of_two(fma(scores[i][j], scale, shift));
				sum += scores[i][j];
			}
			((IN_SHARED float *)(lanes + (down + 8 * i) * 5))[lane] = sum;
		}
		BARRIER;
		if (t < QUERY_TILE) softmax = with_page(softmax, exponent, lane_total(lanes + t * 5));

		ROLLED for (u32 first = 0; first < value_size; first += 64) {
			u32 element = first + lane * 4;
			float4 parts[8];
			EACH(i, 8) parts[i] = ZEROS;
			ROLLED for (u32 side = 0; side < 2; side++) {
				BARRIER;
				EACH(i, 8) {
					EACH(j, 4) ((IN_SHARED float *)(weights + (down + 8 * i) * 16))[lane + LANES * j] = side ? scores[i][4 + j] : scores[i][j];
					u32 key = side * 64 + down + 8 * i;
					float4 four = ZEROS;
					if (key < slots && element < value_size) four = FOUR_AT(VALUE_AT(PLACE_IN_PAGE(key), head) + element);
					staged_values[(down + 8 * i) * 16 + lane] = four;
				}
				BARRIER;
				_Pragma("unroll 2") for (u32 k = 0; k < 16; k++) {
					float4 values[4];
					EACH(j, 4) values[j] = staged_values[(4 * k + j) * 16 + lane];
					EACH(i, 8) {
						float4 weight = weights[(down + 8 * i) * 16 + k];
						EACH(j, 4) parts[i] = add_products(element_of(weight, j), values[j], parts[i]);
					}
				}
			}

			BARRIER;
			if (t < QUERY_TILE) softmaxes[t] = softmax;
			BARRIER;
			// Reading four rows before writing any lets the reads overlap.
			u32 pairs = (max(value_size, element) - element) / 2; // Heads have an even size.
			EACH(four, 2) {
				float totals[4][4];
				EACH(i, 4) {
					u32 query = down + 8 * (4 * four + i), stored = start > first_page && query < count ? pairs : 0;
					EACH(j, 4) totals[i][j] = j / 2 < stored ? (corner + (query * out_step + element))[j] : 0.0f;
				}
				EACH(i, 4) {
					u32 query = down + 8 * (4 * four + i), stored = query < count ? pairs : 0;
					Softmax s = softmaxes[query];
					EACH(j, 4) {
						float total = merged(s, totals[i][j], element_of(parts[4 * four + i], j));
						if (j / 2 < stored) (corner + (query * out_step + element))[j] = total;
					}
				}
			}
		}
	}

	// Each thread divides what it wrote itself.
	for (u32 query = down; query < count; query += 8) {
		for (u32 element = lane * 4; element < value_size; element += 64) {
			EACH(j, 4) if (element + j < value_size) corner[query * out_step + element + j] /= softmaxes[query].sum;
		}
	}
}

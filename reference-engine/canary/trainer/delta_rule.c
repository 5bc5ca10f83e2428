// The gated delta rule over a tree of tokens, and its gradient. PyTorch would need a loop in Python, or a matrix of all pairs.
// Arrays are [token][head][SIZE] or [token][head]. A token's parent comes before it, or is -1.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define SIZE 32
#define EACH(i) for (int i = 0; i < SIZE; i++)

typedef float Vector[SIZE];
typedef Vector State[SIZE]; // [key][value]

typedef struct {
    int64_t tokens, heads;
    const int64_t *parents;
    const Vector *queries, *keys, *values;
    const float *strengths, *decays;
} Inputs;

static const State empty;

// advance leaves one head's state after each token in states, and what it failed to recall of each value in errors.
static void advance(const Inputs *in, int64_t head, State *restrict states, Vector *restrict errors) {
    for (int64_t t = 0; t < in->tokens; t++) {
        const int64_t at = t * in->heads + head;
        const Vector *before = in->parents[t] < 0 ? empty : states[in->parents[t]];
        const float *key = in->keys[at], decay = in->decays[at];
        Vector recalled = {0}, written;
        EACH(i) EACH(j) recalled[j] += key[i] * before[i][j];
        EACH(j) errors[t][j] = in->values[at][j] - decay * recalled[j];
        EACH(j) written[j] = in->strengths[at] * errors[t][j];
        EACH(i) {
            Vector row;
            EACH(j) row[j] = decay * before[i][j] + key[i] * written[j];
            memcpy(states[t][i], row, sizeof row);
        }
    }
}

void forward(const Inputs *in, Vector *restrict outputs) {
    State *states = malloc(in->tokens * sizeof *states);
    Vector *errors = malloc(in->tokens * sizeof *errors);
    for (int64_t head = 0; head < in->heads; head++) {
        advance(in, head, states, errors);
        for (int64_t t = 0; t < in->tokens; t++) {
            const int64_t at = t * in->heads + head;
            Vector output = {0};
            EACH(i) EACH(j) output[j] += in->queries[at][i] * states[t][i][j];
            memcpy(outputs[at], output, sizeof output);
        }
    }
    free(states), free(errors);
}

// The decays get no gradient.
void backward(const Inputs *in, const Vector *restrict to_outputs, Vector *restrict to_queries, Vector *restrict to_keys,
              Vector *restrict to_values, float *restrict to_strengths) {
    State *states = malloc(in->tokens * sizeof *states), *from_branches = malloc(in->tokens * sizeof *states);
    Vector *errors = malloc(in->tokens * sizeof *errors);
    for (int64_t head = 0; head < in->heads; head++) {
        advance(in, head, states, errors);
        char *forks = calloc(in->tokens, 1);
        State to_state = {0};
        for (int64_t t = in->tokens - 1; t >= 0; t--) {
            const int64_t at = t * in->heads + head, parent = in->parents[t];
            const Vector *before = parent < 0 ? empty : states[parent];
            const float *key = in->keys[at], *to_output = to_outputs[at], strength = in->strengths[at], decay = in->decays[at];
            if (forks[t]) EACH(i) EACH(j) to_state[i][j] += from_branches[t][i][j];
            Vector to_written = {0};
            EACH(i) EACH(j) to_written[j] += key[i] * (to_state[i][j] += in->queries[at][i] * to_output[j]);
            float to_strength = 0;
            EACH(j) to_strength += to_written[j] * errors[t][j];
            to_strengths[at] = to_strength;
            EACH(j) to_values[at][j] = strength * to_written[j];
            EACH(i) {
                float to_query = 0, to_key = 0;
                EACH(j) to_query += states[t][i][j] * to_output[j];
                EACH(j) to_key += to_state[i][j] * errors[t][j] - decay * before[i][j] * to_written[j];
                to_queries[at][i] = to_query, to_keys[at][i] = strength * to_key;
                EACH(j) to_state[i][j] = decay * (to_state[i][j] - strength * key[i] * to_written[j]);
            }
            if (parent == t - 1) continue;
            if (parent >= 0) {
                if (!forks[parent]) memset(from_branches[parent], 0, sizeof(State));
                forks[parent] = 1;
                EACH(i) EACH(j) from_branches[parent][i][j] += to_state[i][j];
            }
            memset(to_state, 0, sizeof to_state);
        }
        free(forks);
    }
    free(states), free(from_branches), free(errors);
}

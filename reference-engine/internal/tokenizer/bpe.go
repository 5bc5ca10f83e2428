package tokenizer

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// absent marks a missing token or neighbour.
const absent = -1

type pair struct{ left, right int32 }

type merge struct{ rank, result int32 }

// merger applies BPE merges to one word at a time.
type merger struct {
	byteTokens [256]int32
	characters map[string]int32 // only with byte_fallback: where a word starts from, before bytes
	merges     map[pair]merge
	wholeWords map[string]int32 // only with ignore_merges: words that are a token as they stand
}

// newMerger takes the id of each spelling, and the merges from first to last as "left right".
func newMerger(ids map[string]int32, merges []string) (merger, error) {
	m := merger{merges: make(map[pair]merge, len(merges))}
	for b, letter := range newAlphabet().letters {
		id, ok := ids[string(letter)]
		if !ok {
			id = absent
		}
		m.byteTokens[b] = id
	}
	for rank, line := range merges {
		left, right, ok := strings.Cut(line, " ")
		if !ok || left == "" || right == "" || strings.Contains(right, " ") {
			return merger{}, fmt.Errorf("merge %d is not two tokens: %.80q", rank, line)
		}
		var found [3]int32
		for i, spelling := range [3]string{left, right, left + right} {
			if found[i], ok = ids[spelling]; !ok {
				return merger{}, fmt.Errorf("merge %d (%.80q) needs a token that is not in the vocabulary", rank, line)
			}
		}
		m.merges[pair{found[0], found[1]}] = merge{rank: int32(rank), result: found[2]}
	}
	return m, nil
}

// preferWholeWords turns on ignore_merges.
func (m *merger) preferWholeWords(ids map[string]int32, tokens *vocabulary) {
	letters := newAlphabet()
	m.wholeWords = make(map[string]int32, len(ids))
	for spelling, id := range ids {
		if tokens.Kind(id) == Normal && letters.spells(spelling) {
			m.wholeWords[tokens.token(id)] = id
		}
	}
}

// symbol is a token in a word's linked list. One that was merged into its left neighbour is absent.
type symbol struct{ id, previous, next int32 }

// mergeScratch is reused from word to word.
type mergeScratch struct {
	symbols []symbol
	queue   mergeQueue
}

// encode appends the tokens of word. It always takes the lowest-ranked merge, leftmost first, and
// needs O(n log n) time.
func (m *merger) encode(ids []int32, word string, scratch *mergeScratch) []int32 {
	if id, ok := m.wholeWords[word]; ok {
		return append(ids, id)
	}
	if cap(scratch.symbols) < len(word) {
		scratch.symbols = make([]symbol, 0, len(word))
		scratch.queue = make(mergeQueue, 0, len(word))
	}

	symbols := scratch.symbols[:0]
	for i := 0; i < len(word); i++ {
		id := m.byteTokens[word[i]]
		if m.characters != nil {
			_, size := utf8.DecodeRuneInString(word[i:])
			if whole, ok := m.characters[word[i:i+size]]; ok {
				id, i = whole, i+size-1
			}
		}
		if id != absent {
			position := int32(len(symbols))
			symbols = append(symbols, symbol{id: id, previous: position - 1, next: position + 1})
		}
	}
	if len(symbols) == 0 {
		return ids
	}
	symbols[len(symbols)-1].next = absent

	offer := func(position int32) {
		if found, ok := m.mergeAt(symbols, position); ok {
			scratch.queue.push(found.rank, position)
		}
	}
	for position := range symbols {
		offer(int32(position))
	}
	for len(scratch.queue) > 0 {
		rank, position := scratch.queue.pop()
		found, ok := m.mergeAt(symbols, position)
		if !ok || found.rank != rank {
			continue // an earlier merge took one of the two symbols
		}
		left := &symbols[position]
		right := &symbols[left.next]
		left.id, left.next, right.id = found.result, right.next, absent
		if left.next != absent {
			symbols[left.next].previous = position
		}
		offer(left.previous)
		offer(position)
	}

	for position := int32(0); position != absent; position = symbols[position].next {
		ids = append(ids, symbols[position].id)
	}
	return ids
}

// mergeAt returns the merge, if any, of the symbol at position with the next one.
func (m *merger) mergeAt(symbols []symbol, position int32) (merge, bool) {
	if position == absent || symbols[position].id == absent || symbols[position].next == absent {
		return merge{}, false
	}
	left := symbols[position]
	found, ok := m.merges[pair{left.id, symbols[left.next].id}]
	return found, ok
}

// mergeQueue is a min-heap of rank<<32 | position. container/heap would allocate for every entry.
type mergeQueue []uint64

func (q *mergeQueue) push(rank, position int32) {
	*q = append(*q, uint64(rank)<<32|uint64(position))
	heap := *q
	for child := len(heap) - 1; child > 0; {
		parent := (child - 1) / 2
		if heap[parent] <= heap[child] {
			break
		}
		heap[parent], heap[child] = heap[child], heap[parent]
		child = parent
	}
}

func (q *mergeQueue) pop() (rank, position int32) {
	heap := *q
	first, last := heap[0], len(heap)-1
	heap[0] = heap[last]
	*q = heap[:last]
	for parent, child := 0, 1; child < last; parent, child = child, 2*child+1 {
		if child+1 < last && heap[child+1] < heap[child] {
			child++
		}
		if heap[parent] <= heap[child] {
			break
		}
		heap[parent], heap[child] = heap[child], heap[parent]
	}
	return int32(first >> 32), int32(uint32(first))
}

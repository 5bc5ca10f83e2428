package responses

import (
	"encoding/json"
	"slices"
	"sync"

	"github.com/tidwall/gjson"
)

const (
	maxStored      = 1024
	maxStoredBytes = 64 << 20
)

// Store keeps the latest responses in memory. Each has its whole conversation, and so outlives those before it.
type Store struct {
	mutex   sync.Mutex
	entries []entry // oldest first
	bytes   int
}

type entry struct {
	id       string
	response string
	input    []string
	output   []string
	itemIDs  []string // of output
	bytes    int
}

func (s *Store) add(response object, input []string) {
	body, _ := json.Marshal(response) // It is made of strings, integers and valid JSON.
	e := entry{id: response["id"].(string), response: string(body), input: input, bytes: len(body)}
	for _, item := range gjson.Get(e.response, "output").Array() {
		e.output, e.itemIDs = append(e.output, item.Raw), append(e.itemIDs, item.Get("id").Str)
	}
	for _, item := range input {
		e.bytes += len(item)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.entries, s.bytes = append(s.entries, e), s.bytes+e.bytes
	for len(s.entries) > maxStored || s.bytes > maxStoredBytes {
		s.remove(0)
	}
}

func (s *Store) remove(index int) {
	s.bytes -= s.entries[index].bytes
	s.entries = slices.Delete(s.entries, index, index+1)
}

func (s *Store) find(matches func(entry) bool) (entry, bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if index := slices.IndexFunc(s.entries, matches); index >= 0 {
		return s.entries[index], true
	}
	return entry{}, false
}

func named(id string) func(entry) bool { return func(e entry) bool { return e.id == id } }

func (s *Store) conversation(id string) (items []string, found bool) {
	e, found := s.find(named(id))
	return slices.Concat(e.input, e.output), found
}

func (s *Store) item(id string) (item string, found bool) {
	e, found := s.find(func(e entry) bool { return slices.Contains(e.itemIDs, id) })
	if !found {
		return "", false
	}
	return e.output[slices.Index(e.itemIDs, id)], true
}

// Get returns a response.
func (s *Store) Get(id string) (response json.RawMessage, found bool) {
	e, found := s.find(named(id))
	return json.RawMessage(e.response), found
}

// Delete forgets a response.
func (s *Store) Delete(id string) (found bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	index := slices.IndexFunc(s.entries, named(id))
	if index >= 0 {
		s.remove(index)
	}
	return index >= 0
}

package history

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"
)

// Bytes is stored as a JSON string when it is valid UTF-8, so that people can read it,
// and as {"base64": "..."} when it is not, so that no byte is lost.
type Bytes []byte

type encodedBytes struct {
	Base64 []byte `json:"base64"`
}

// MarshalJSON implements json.Marshaler.
func (b Bytes) MarshalJSON() ([]byte, error) {
	if !utf8.Valid(b) {
		return json.Marshal(encodedBytes{b})
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(string(b))
	return out.Bytes(), err
}

// UnmarshalJSON implements json.Unmarshaler.
func (b *Bytes) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte("{")) {
		var encoded encodedBytes
		err := json.Unmarshal(data, &encoded)
		*b = encoded.Base64
		return err
	}
	var text string
	err := json.Unmarshal(data, &text)
	*b = Bytes(text)
	return err
}

package wire

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/tidwall/gjson"
)

// ParseEmbeddings returns the vectors of a reply of /v1/embeddings in order of index. Each may be a list or base64,
// as clients take either. A value that is no number is NaN.
func ParseEmbeddings(body []byte) ([][]float64, error) {
	document, valid := parseJSON(string(body))
	if !valid || !document.Get("data").IsArray() {
		return nil, errors.New("the reply has no list of embeddings")
	}
	data := document.Get("data").Array()
	vectors := make([][]float64, len(data))
	for _, item := range data {
		index, given := integerOf(item.Get("index"))
		if !given || index < 0 || int(index) >= len(data) || vectors[index] != nil {
			return nil, errors.New("the indexes of the embeddings do not count from 0")
		}
		if vectors[index] = vectorOf(item.Get("embedding")); vectors[index] == nil {
			return nil, fmt.Errorf("embedding %d is neither a list of numbers nor base64 of float32", index)
		}
	}
	return vectors, nil
}

func vectorOf(embedding gjson.Result) (vector []float64) {
	const size = 4
	if embedding.Get("0").Type == gjson.JSON {
		return nil
	}
	eachElement(embedding, func(value gjson.Result) { vector = append(vector, floatOf(value)) })
	packed, err := base64.StdEncoding.DecodeString(embedding.Str)
	if err != nil || len(packed)%size != 0 {
		return nil
	}
	for ; len(packed) > 0; packed = packed[size:] {
		vector = append(vector, float64(math.Float32frombits(binary.LittleEndian.Uint32(packed))))
	}
	return vector
}

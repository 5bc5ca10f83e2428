package convert_test

import (
	"fmt"
	"math"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/convert"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model/tinymodels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

var quantizedOrSharded = map[string]bool{"gpt-oss-mxfp4": true, "qwen2": true}

var withHead = map[string]bool{"qwen3_5": true, "qwen3_5_moe": true, "glm4moe": true}

// The converter may fuse these, or leave them out.
var laidOutOtherwise = regexp.MustCompile(`\.(indexer|ffn_(gate|up)_exps|attn_qkv|attn_gate|ssm_alpha|ssm_beta)\.`)

var _ = Describe("ToGGUF writes what llama.cpp's converter does", func() {
	tokens := &tokenizer.Portable{
		Spellings: []string{"end"}, Kinds: []tokenizer.Kind{tokenizer.Control}, PreTokenizer: "qwen2", Named: map[string]string{"eos_token": "end"},
	}
	for _, weights := range tinymodels.All() {
		name := path.Dir(weights)
		if _, err := os.Stat(tinymodels.Path(name + "/model.gguf")); err != nil || path.Base(weights) != "safetensors" || quantizedOrSharded[name] {
			continue
		}
		It("for "+name, func() {
			folder := fstest.MapFS{"chat_template.jinja": {Data: []byte("T")}}
			for _, file := range []string{"config.json", "model.safetensors"} {
				folder[file] = &fstest.MapFile{Data: must(os.ReadFile(filepath.Join(tinymodels.Path(weights), file)))}
			}
			ours := must(checkpoint.OpenGGUF(name, must(convert.ToGGUF(must(checkpoint.OpenFS(name, folder)), convert.Options{Tokenizer: tokens}))))
			theirs := open(tinymodels.Path(name + "/model.gguf"))

			architecture, _ := theirs.Metadata().String("general.architecture")
			Expect(ours.Metadata()).To(HaveKeyWithValue("general.architecture", architecture))
			keepsHead := ours.Metadata().Has(architecture + ".nextn_predict_layers")
			Expect(keepsHead).To(Equal(withHead[name]))
			blocks, _ := theirs.Metadata().Int(architecture + ".block_count")
			for _, tensor := range theirs.Tensors() {
				_, present := ours.Tensor(tensor.Name)
				if keepsHead && strings.HasPrefix(tensor.Name, fmt.Sprintf("blk.%d.", blocks-1)) && !laidOutOtherwise.MatchString(tensor.Name) {
					Expect(present).To(BeTrue(), tensor.Name)
				}
			}
			for key := range theirs.Metadata() {
				if want, isNumber := theirs.Metadata().Float(key); isNumber && strings.HasPrefix(key, architecture) && ours.Metadata().Has(key) &&
					(keepsHead || !strings.HasSuffix(key, ".block_count")) && !strings.HasSuffix(key, "interval") {
					Expect(ours.Metadata()[key]).To(And(BeNumerically("~", want, 1e-7), BeAssignableToTypeOf(theirs.Metadata()[key])), key)
				}
			}
			for _, tensor := range ours.Tensors() {
				original, present := theirs.Tensor(tensor.Name)
				if !present && laidOutOtherwise.MatchString(tensor.Name) {
					continue
				}
				Expect(tensor.Shape).To(Equal(original.Shape), tensor.Name)
				want, largest := values(theirs, original), 0.0
				for index, value := range values(ours, tensor) {
					largest = max(largest, math.Abs(float64(value-want[index]))/max(1, math.Abs(float64(value))))
				}
				Expect(largest).To(BeNumerically("<", 0.01), tensor.Name)
			}
		})
	}
})

package checkpoint

import "slices"

// fileTypeNames names the values of general.file_type as llama-quantize does.
var fileTypeNames = map[int64]string{
	0: "F32", 1: "F16", 2: "Q4_0", 3: "Q4_1", 7: "Q8_0", 8: "Q5_0", 9: "Q5_1",
	10: "Q2_K", 11: "Q3_K_S", 12: "Q3_K_M", 13: "Q3_K_L", 14: "Q4_K_S", 15: "Q4_K_M",
	16: "Q5_K_S", 17: "Q5_K_M", 18: "Q6_K", 19: "IQ2_XXS", 20: "IQ2_XS", 21: "Q2_K_S",
	22: "IQ3_XS", 23: "IQ3_XXS", 24: "IQ1_S", 25: "IQ4_NL", 26: "IQ3_S", 27: "IQ3_M",
	28: "IQ2_S", 29: "IQ2_M", 30: "IQ4_XS", 31: "IQ1_M", 32: "BF16", 36: "TQ1_0",
	37: "TQ2_0", 38: "MXFP4_MOE", 39: "NVFP4", 40: "Q1_0",
}

// Quantization names the precision of the weights, such as "Q4_K_M" or "BF16":
// the file type that a GGUF file declares, the method that a folder does, or else
// the tensor type that holds the most bytes. It is empty if there is neither.
func (c *Checkpoint) Quantization() string {
	if fileType, ok := c.metadata.Int("general.file_type"); ok && fileTypeNames[fileType] != "" {
		return fileTypeNames[fileType]
	}
	// Weights that were widened again may have kept their configuration.
	if view, err := c.Assembled(); err == nil && c.format == Safetensors && slices.ContainsFunc(view.tensors, Tensor.IsAssembled) {
		return c.method().Name
	}
	sizes := map[string]int64{}
	largest := ""
	for _, tensor := range c.tensors {
		name := tensor.Type.String()
		sizes[name] += tensor.Size
		if sizes[name] > sizes[largest] {
			largest = name
		}
	}
	return largest
}

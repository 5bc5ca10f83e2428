"""Latent attention, with and without an indexer."""

import tempfile
from pathlib import Path

import converters
import gguf
from safetensors.torch import load_file

from tiny import Converted, shape
from tiny.experts import add_prediction_layer, soften_corrections


def add_unsplit_gguf(folder: Path) -> None:
    """Older converters kept kv_b_proj whole, and gave the sizes of the expanded heads."""
    with tempfile.TemporaryDirectory() as scratch:
        converters.to_gguf(folder, Path(scratch) / "model.gguf")
        reader = gguf.GGUFReader(Path(scratch) / "model.gguf")
        writer = gguf.GGUFWriter(folder.parent / "unsplit.gguf", "deepseek2")
        fields = {key: field for key, field in reader.fields.items() if key.startswith("deepseek2.")}
        for key in [key for key in fields if key.endswith("_mla")]:
            fields[key.removesuffix("_mla")] = fields.pop(key)
        fields["deepseek2.attention.head_count_kv"] = fields["deepseek2.attention.head_count"]
        for key, field in fields.items():
            writer.add_key_value(key, field.contents(), field.types[0])
        weights = load_file(folder / "model.safetensors")
        for tensor in reader.tensors:
            if "attn_k_b" in tensor.name:
                whole = weights[f"model.layers.{tensor.name.split('.')[1]}.self_attn.kv_b_proj.weight"]
                writer.add_tensor(tensor.name.replace("k_b", "kv_b"), whole.float().numpy())
            elif "attn_v_b" not in tensor.name:
                writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()


LATENT = shape("deepseek_v3", 32, 24, 3, 3) | {
    "architectures": ["DeepseekV3ForCausalLM"],
    # transformers gives the latents' norms this epsilon, whatever the model's.
    "rms_norm_eps": 1e-6,
    "hidden_act": "silu",
    "attention_bias": False,
    "tie_word_embeddings": False,
    "q_lora_rank": 24,
    "kv_lora_rank": 32,
    "qk_nope_head_dim": 12,
    "qk_rope_head_dim": 8,
    "v_head_dim": 16,
    "first_k_dense_replace": 1,
    "moe_layer_freq": 1,
    "moe_intermediate_size": 8,
    "n_routed_experts": 4,
    "n_shared_experts": 1,
    "num_experts_per_tok": 2,
    "n_group": 1,
    "topk_group": 1,
    "norm_topk_prob": True,
    "routed_scaling_factor": 2.5,
    "scoring_func": "sigmoid",
    "topk_method": "noaux_tc",
}
DEEPSEEK = LATENT | {
    "ep_size": 1,
    "n_routed_experts": 8,
    "n_group": 4,
    "topk_group": 2,
    "rope_theta": 10000,
    "rope_scaling": {
        "type": "yarn",
        "factor": 8,
        "original_max_position_embeddings": 64,
        "beta_fast": 32,
        "beta_slow": 1,
        "mscale": 1.0,
        "mscale_all_dim": 1.0,
    },
}
GLM = LATENT | {"num_hidden_layers": 3, "num_nextn_predict_layers": 1}
# With few heads many scores would be exactly 0, and transformers breaks ties in no stated order.
INDEXER = {"index_n_heads": 20, "index_head_dim": 12}

RECIPES = {
    "deepseek3": Converted(DEEPSEEK, adjust=soften_corrections),
    "deepseek3-whole-queries": Converted(
        LATENT | {"q_lora_rank": None, "rope_theta": 1000.0},
        gguf={},
        mlx=False,
        adjust=soften_corrections,
        rewrite=add_unsplit_gguf,
    ),
    # GGUF can describe neither the biases nor this RoPE. The sizes are those that a quantized cache transforms.
    "deepseek3-biased": Converted(
        LATENT | {"attention_bias": True, "rope_interleave": False, "kv_lora_rank": 64, "qk_rope_head_dim": 64},
        gguf={},
        mlx=False,
        adjust=soften_corrections,
    ),
    "deepseek32": Converted(
        DEEPSEEK
        | INDEXER
        | {"model_type": "deepseek_v32", "architectures": ["DeepseekV32ForCausalLM"], "index_topk": 130},
        adjust=soften_corrections,
    ),
    "glm4moelite": Converted(
        GLM
        | {
            "model_type": "glm4_moe_lite",
            "architectures": ["Glm4MoeLiteForCausalLM"],
            "partial_rotary_factor": 1.0,
            "rope_theta": 1000,
            "rope_scaling": None,
        },
        adjust=soften_corrections,
        rewrite=add_prediction_layer,
    ),
    # mlx-lm has no layers that share a selection.
    "glmmoedsa": Converted(
        GLM
        | INDEXER
        | {
            "model_type": "glm_moe_dsa",
            "architectures": ["GlmMoeDsaForCausalLM"],
            "head_dim": 8,
            "qk_head_dim": 20,
            "rope_parameters": {"rope_theta": 1000, "rope_type": "default"},
            "rope_interleave": True,
            "indexer_rope_interleave": True,
            "index_topk": 24,
            "index_topk_freq": 2,
            "index_skip_topk_offset": 1,
            "index_topk_pattern": None,
            "indexer_types": ["full", "shared", "full"],
            "index_share_for_mtp_iteration": True,
            "mlp_layer_types": ["dense", "sparse", "sparse"],
            "moe_router_dtype": "float32",
        },
        mlx=False,
        adjust=soften_corrections,
        rewrite=add_prediction_layer,
    ),
}

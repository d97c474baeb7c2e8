"""The reader and every tensor type, against the `gguf` package's writer and dequantizers."""

import gguf
import numpy as np
import pytest

from support.gguf_probe import probe

TYPES = "F32 F16 BF16 Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q4_K Q5_K Q6_K IQ4_NL IQ4_XS"


@pytest.mark.parametrize("core", [None, "cortex-a53"])
@pytest.mark.parametrize("name", TYPES.split())
def test_random_blocks_mean_the_same_numbers(name, core, tmp_path):
    kind = gguf.GGMLQuantizationType[name]
    block_values, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    shape = (5, 60, 768 // block_values * block_bytes)
    blocks = np.random.default_rng(kind.value).integers(0, 256, shape, dtype=np.uint8)
    writer = gguf.GGUFWriter(tmp_path / "blocks.gguf", "llama")
    writer.add_custom_alignment(64)
    writer.add_tensor("first", np.float32([1, 2, 3]))
    writer.add_tensor("blocks", blocks, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

    found = np.frombuffer(probe("floats", tmp_path / "blocks.gguf", core=core), np.float32)

    with np.errstate(invalid="ignore"):  # Random scales include infinities.
        expected = gguf.dequantize(blocks, kind).ravel()
    assert np.isfinite(expected).mean() > 0.9
    np.testing.assert_array_equal(found, np.concatenate([np.float32([1, 2, 3]), expected]))

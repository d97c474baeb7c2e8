target_sources(palmtune_library PRIVATE
  convert/config.c
  convert/convert.c
  convert/folder.c
  convert/layer_config.c
  convert/originals.c
  convert/pipeline.c
  convert/rope_config.c
  convert/settings.c
  convert/safetensors.c
  convert/tokenizer.c
  convert/tokens.c
  family.c
  metadata.c
  model_plan.c
  model_writer.c
  plan_reader.c
  plan_writer.c
  quantize.c
  reader.c
  spelling.c
  stand_in/shapes.c
  stand_in/stand_in.c
  stand_in/vocabulary.c
  tensor_plan.c
  tensor_type.c
  type_mix.c
  writer.c
)

# A fused multiply-add would make the files that we write depend on the processor.
set_source_files_properties(quantize.c stand_in/stand_in.c TARGET_DIRECTORY palmtune_library
                            PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

# Also for the tests of the folders above: tiny Hugging Face models and their stored stages.
add_library(tiny_checkpoint STATIC ../support/reference.c ../support/tiny_checkpoint.c)
target_link_libraries(tiny_checkpoint PUBLIC test_support)

add_library(bpe_samples STATIC bpe_samples.c)
target_link_libraries(bpe_samples PUBLIC tiny_checkpoint utter_tokenizer)
foreach(name bpe bpe_json bpe_lists)
    utter_test(tokenizer.${name} SOURCES ${name}.c USES bpe_samples)
endforeach()
utter_test(tokenizer.bpe_real SOURCES bpe_real.c USES bpe_samples utter_hub LABELS download)

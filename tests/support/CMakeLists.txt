add_library(tensor_set STATIC ggml_writer.c tensor_set.c)
target_link_libraries(tensor_set PUBLIC checkpoint_writer tiny_checkpoint)

add_library(codec_run STATIC codec_damage.c codec_run.c published.c rows.c)
target_link_libraries(codec_run PUBLIC speech_support tensor_set utter_devices)

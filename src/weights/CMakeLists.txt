utter_folder(weights
    SOURCES archive.c checked_file.c ggml.c gguf.c gguf_writer.c json.c onnx.c open.c pickle.c
            safetensors.c table.c torch.c values.c weights.c
    USES utter_graph
    PACKAGES jansson libzip)

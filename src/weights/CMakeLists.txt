utter_folder(weights
    SOURCES archive.c ggml.c gguf.c gguf_writer.c json_file.c mapping.c metadata.c onnx.c
            onnx_layers.c pickle.c protobuf.c safetensors.c shards.c table.c torch.c values.c view.c
            weights.c
    USES utter_graph
    PACKAGES jansson libzip)

utter_folder(weights
    SOURCES archive.c checked_file.c facts.c ggml.c gguf.c gguf_writer.c json.c metadata.c onnx.c
            onnx_layers.c pickle.c protobuf.c reading.c safetensors.c shards.c table.c torch.c
            values.c view.c weights.c
    USES utter_graph
    PACKAGES jansson libzip)

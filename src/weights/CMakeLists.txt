utter_folder(weights
    SOURCES gguf.c gguf_writer.c mapping.c metadata.c onnx.c protobuf.c safetensors.c table.c
            values.c weights.c
    USES utter_graph
    PACKAGES jansson)

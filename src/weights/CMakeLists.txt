utter_folder(weights SOURCES onnx.c protobuf.c table.c values.c weights.c USES utter_base)

utter_folder(devices SOURCES devices.c USES utter_cpu utter_ggml)

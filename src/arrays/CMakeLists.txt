utter_folder(arrays
    SOURCES code_text.c grid.c npy.c reader.c writer.c
    USES utter_weights
    PACKAGES jansson)

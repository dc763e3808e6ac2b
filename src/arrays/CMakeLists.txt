utter_folder(arrays
    SOURCES code_text.c format.c grid.c npy.c reader.c writer.c
    USES utter_weights
    PACKAGES jansson)

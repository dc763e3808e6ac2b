utter_folder(audio
    SOURCES compressor.c destination.c format.c output_file.c pcm.c writer.c
    USES utter_base
    PACKAGES sndfile soxr)

utter_folder(audio
    SOURCES conform.c destination.c fft.c format.c input_file.c istft.c level.c mel.c output_file.c
            pcm.c tags.c tempo.c writer.c
    USES utter_base sonic # which has no pkg-config file
    PACKAGES libebur128 soxr)
utter_optional(audio UTTER_AUDIO_FILES
    SOURCES compressor.c decoder_mpeg.c decoder_sndfile.c reader.c sndfile_open.c survey.c
            tags_sndfile.c
    PACKAGES libmpg123 sndfile)

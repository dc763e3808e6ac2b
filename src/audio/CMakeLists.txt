utter_folder(audio
    SOURCES compressor.c conform.c decoder_mpeg.c decoder_sndfile.c destination.c fft.c format.c
            input_file.c istft.c level.c mel.c output_file.c pcm.c reader.c sndfile_open.c survey.c
            tags.c tempo.c writer.c
    USES utter_base sonic # which has no pkg-config file
    PACKAGES libebur128 libmpg123 sndfile soxr)

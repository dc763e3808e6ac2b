utter_folder(audio SOURCES encoding.c tags.c wav.c writer.c USES utter_dsp)
utter_optional(audio UTTER_AUDIO_FILES
    SOURCES mpeg_decoder.c probe.c reader.c sndfile_decoder.c sndfile_encoder.c sndfile_open.c
    PACKAGES libmpg123 sndfile)

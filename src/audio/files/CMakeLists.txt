utter_folder(audio SOURCES encoder_thread.c encoding.c tags.c wav.c writer.c USES utter_dsp)
utter_optional(audio UTTER_AUDIO_FILES
    SOURCES ffmpeg.c mpeg_decoder.c opus_encoder.c probe.c reader.c sndfile_decoder.c
            sndfile_encoder.c sndfile_open.c tagger.c
    PACKAGES libmpg123 ogg opus sndfile)

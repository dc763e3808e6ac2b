utter_folder(whisper
    SOURCES alignment.c config.c decoding.c features.c network.c transcription.c whisper.c
    USES utter_dsp utter_generate
    PACKAGES jansson zlib)

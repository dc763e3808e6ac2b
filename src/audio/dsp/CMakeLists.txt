utter_folder(dsp SOURCES fft.c istft.c loudness.c mel.c resample.c tempo.c
    USES utter_base sonic # which has no pkg-config file
    PACKAGES libebur128 soxr)

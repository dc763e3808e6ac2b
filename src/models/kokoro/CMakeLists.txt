utter_folder(kokoro SOURCES kokoro.c network.c source.c speech.c symbols.c utterance.c
                            voices.c
             USES utter_dsp utter_family utter_nn)

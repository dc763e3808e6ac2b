utter_folder(family SOURCES alphabet.c catalogue.c codec_decoder.c codec_part.c config.c durations.c
                            finite.c open.c settings.c voice_names.c
             USES utter_graph utter_hub utter_nn utter_sentences utter_tokenizer PACKAGES jansson)

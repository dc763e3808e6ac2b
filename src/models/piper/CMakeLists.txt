utter_folder(piper SOURCES catalogue.c config.c piper.c symbols.c utterance.c vits.c
             USES utter_family utter_nn PACKAGES jansson)

utter_folder(piper SOURCES arabic.c catalogue.c config.c convert.c piper.c spline.c symbols.c utterance.c
                           vits.c
             USES utter_family utter_nn PACKAGES jansson)

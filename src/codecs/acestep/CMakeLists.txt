utter_folder(acestep SOURCES acestep.c catalogue.c checkpoint.c config.c fsq.c groups.c tokenizer.c
             USES utter_family utter_nn PACKAGES jansson)

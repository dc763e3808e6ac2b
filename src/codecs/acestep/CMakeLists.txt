utter_folder(acestep SOURCES acestep.c checkpoint.c fsq.c tokenizer.c
             USES utter_family utter_nn PACKAGES jansson)

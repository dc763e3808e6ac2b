utter_folder(neox SOURCES catalogue.c checkpoint.c config.c convert.c neox.c
             USES utter_family utter_nn PACKAGES jansson)

utter_folder(neox SOURCES catalogue.c checkpoint.c config.c convert.c neox.c
             USES utter_generate PACKAGES jansson)

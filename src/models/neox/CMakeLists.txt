utter_folder(neox SOURCES config.c neox.c USES utter_generate PACKAGES jansson)

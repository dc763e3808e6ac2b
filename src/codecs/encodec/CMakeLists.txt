utter_folder(encodec SOURCES config.c encodec.c network.c USES utter_hub utter_nn PACKAGES jansson)

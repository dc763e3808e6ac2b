utter_folder(listen SOURCES compare.c listener.c USES utter_common)

utter_folder(listen SOURCES compare.c hearing.c listener.c USES utter_common)

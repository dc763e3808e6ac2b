# The top folder, so its archive brings all the others.
utter_folder(tasks
    SOURCES convert.c open.c plan.c
    USES utter_book utter_codec utter_complete)

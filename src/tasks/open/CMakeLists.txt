# This archive brings all the others but those of tasks/music and tasks/check.
utter_folder(tasks
    SOURCES convert.c open.c plan.c
    USES utter_book utter_codec utter_complete)

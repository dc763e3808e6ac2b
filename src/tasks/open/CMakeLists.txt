# This archive brings all the others but that of tasks/check.
utter_folder(tasks
    SOURCES convert.c open.c plan.c
    USES utter_book utter_codec utter_complete)

utter_folder(music SOURCES compose.c USES utter_acestep_music utter_tasks)

utter_folder(acestep_music SOURCES conditions.c dit.c song.c USES utter_acestep utter_generate)

utter_folder(api SOURCES families.c locate.c model.c request.c stream.c
             USES utter_audio utter_cpu utter_piper)

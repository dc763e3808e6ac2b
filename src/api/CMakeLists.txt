utter_folder(api
    SOURCES completion.c convert.c families.c identify.c locate.c model.c request.c stops.c stream.c
            tokens.c
    USES utter_audio utter_cpu utter_neox utter_piper)

utter_folder(api
    SOURCES coder.c coding.c completion.c convert.c families.c file_names.c guard.c identify.c
            locate.c location.c model.c request.c route.c stops.c stream.c tokens.c
    USES utter_acestep utter_audio utter_cpu utter_dac utter_encodec utter_neox utter_piper)

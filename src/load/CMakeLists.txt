utter_folder(load
    SOURCES downloads.c families.c file_identity.c identify.c location.c model.c
            model_files.c near_names.c packed_cache.c route.c
    USES utter_acestep utter_dac utter_devices utter_dia utter_encodec utter_kokoro
         utter_llama utter_neox utter_piper utter_tortoise utter_valle utter_vocos
         utter_whisper)

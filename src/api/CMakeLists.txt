utter_folder(api
    SOURCES code_file.c coder.c coding.c completion.c convert.c downloads.c families.c file_forms.c
            file_identity.c file_names.c guard.c identify.c locate.c location.c model.c outputs.c
            packed_cache.c plan.c qkv_order.c reader.c recording.c request.c route.c stops.c
            stream.c text_input.c tokens.c transcribe.c voice.c voice_blend.c voice_file.c
    USES utter_acestep utter_arrays utter_audio utter_dac utter_devices utter_dia utter_documents
         utter_encodec utter_kokoro utter_neox utter_piper utter_tortoise utter_valle utter_vocos)
